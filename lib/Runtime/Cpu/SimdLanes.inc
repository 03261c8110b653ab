// What depends on which lanes are active: masks, accesses and reductions. Part of Simd.cpp.

using Words = Tag<uint32_t>;
constexpr uint32_t kWords = kLanes<uint32_t>;

/// Which of the lanes from `at` are active.
HWY_INLINE hn::Mask<Words> activeFrom(const Level& level, uint32_t at) {
  const Words d;
  const Vec<uint32_t> fromFirst = hn::Add(hn::Iota(d, 0), hn::Set(d, at - level.first));
  const auto inRange = hn::Lt(fromFirst, hn::Set(d, level.end - level.first));
  return level.mask == nullptr ? inRange : hn::And(inRange, hn::MaskFromVec(hn::LoadU(d, level.mask + at)));
}

/// Takes out of the level the lanes from `at` that `drops(at)` gives. Gives whether any are left.
template <typename F> HWY_INLINE bool dropLanes(Level& level, const F& drops) {
  const Words d;
  const Level before = level;
  size_t count = 0;
  // The vectors from the first that has any lanes up to the last.
  uint32_t first = before.first;
  uint32_t end = before.end;
  for (uint32_t at = before.first / kWords * kWords; at < before.end; at += kWords) {
    const auto kept = hn::AndNot(drops(at), activeFrom(before, at));
    hn::StoreU(hn::VecFromMask(d, kept), d, before.storage + at);
    const size_t here = hn::CountTrue(d, kept);
    first = count == 0 ? at : first;
    end = here != 0 ? at + kWords : end;
    count += here;
  }
  level.first = std::max(before.first, first);
  level.end = std::min(before.end, end);
  return settleMask(level, static_cast<uint32_t>(count));
}

const DecodedInstruction* narrow(Machine& machine, const DecodedInstruction* step) {
  const auto* condition = machine.input<uint32_t>(step->operands[0]);
  const uint32_t unwanted = step->numbers[1] != 0 ? UINT32_MAX : 0;
  const auto drops = [=](uint32_t at)
                         HWY_ATTR { return hn::Eq(hn::LoadU(Words(), condition + at), hn::Set(Words(), unwanted)); };
  return dropLanes(*machine.active, drops) ? step + 1 : step->target;
}

const DecodedInstruction* retire(Machine& machine, const DecodedInstruction* step) {
  Level& leaving = *machine.active;
  // A level may point to the mask of one below it, so each must have its own before that one changes.
  dropLanes(leaving, [](uint32_t /*at*/) HWY_ATTR { return hn::FirstN(Words(), 0); });
  for (Level* level = &leaving; level > &machine.levels[step->numbers[1]];)
    dropLanes(*--level, [lanes = leaving](uint32_t at) HWY_ATTR { return activeFrom(lanes, at); });
  leaving.end = leaving.first;
  return step->target;
}

const DecodedInstruction* assign(Machine& machine, const DecodedInstruction* step) {
  const Words d;
  const Level level = *machine.active;
  HWY_ALIGN_MAX std::array<uint32_t, kChunk> spread; // NOLINT(cppcoreguidelines-pro-type-member-init)
  Stream<uint32_t> from(machine, step->operands[0], level.firstOfChunks(), spread.data());
  auto* to = machine.output<uint32_t>(step->result);
  for (uint32_t at = level.firstOfChunks(); at < level.end; at += kChunk, from.advance()) {
    const bool isWhole = level.mask == nullptr && at >= level.first && at + kChunk <= level.end;
    HWY_UNROLL(4)
    for (uint32_t i = 0; i < kChunk; i += kWords)
      hn::StoreU(isWhole ? from[i] : hn::IfThenElse(activeFrom(level, at + i), from[i], hn::LoadU(d, to + at + i)), d,
                 to + at + i);
  }
  return step + 1;
}

const DecodedInstruction* ramp(Machine& machine, const DecodedInstruction* step) {
  const Words d;
  const uint32_t first = machine.active->firstOfChunks();
  const Vec<uint32_t> stride = hn::Set(d, step->numbers[0]);
  const Vec<uint32_t> advance = hn::Set(d, step->numbers[0] * kWords);
  Vec<uint32_t> values =
      hn::Add(hn::Set(d, machine.get<uint32_t>(step->operands[0])), hn::Mul(hn::Iota(d, first), stride));
  auto* to = machine.output<uint32_t>(step->result);
  for (uint32_t at = first, end = machine.active->end; at < end; at += kWords, values = hn::Add(values, advance))
    hn::StoreU(values, d, to + at);
  return step + 1;
}

template <typename T> HWY_INLINE void copyWidening(const T* from, Held<T>* to) {
  const Tag<Held<T>> d;
  if constexpr (sizeof(T) == 4)
    hn::StoreU(hn::LoadU(d, from), d, to);
  else
    hn::StoreU(hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, decltype(d)>(), from)), d, to);
}

template <typename T> HWY_INLINE void storeNarrowing(Vec<uint32_t> values, T* to) {
  const hn::Rebind<std::make_unsigned_t<T>, Words> d;
  if constexpr (sizeof(T) == 4)
    hn::StoreU(values, d, to);
  else
    hn::StoreU(hn::TruncateTo(d, values), d, reinterpret_cast<std::make_unsigned_t<T>*>(to));
}

/// The element of lane `at`, if `kCount` lanes from there turn out to be active, consecutive and all inside.
template <uint32_t kCount, typename T>
HWY_INLINE T* findRun(const Addresses<T>& addresses, const Level& level, uint32_t at) {
  const Words d;
  const uint32_t first = addresses.offsets != nullptr ? addresses.offsets[at] : 0;
  Vec<uint32_t> faults = hn::Set(d, addresses.offsets == nullptr ? addresses.stride - 1 : 0);
  for (uint32_t i = 0; i < kCount && addresses.offsets != nullptr; i += kWords) {
    const Vec<uint32_t> steps =
        addresses.stride == 0 ? hn::Iota(d, i) : hn::Mul(hn::Iota(d, i), hn::Set(d, 1 - addresses.stride));
    faults = hn::Or(faults, hn::Xor(hn::LoadU(d, addresses.offsets + at + i), hn::Add(hn::Set(d, first), steps)));
  }
  for (uint32_t i = 0; i < kCount && level.mask != nullptr; i += kWords)
    faults = hn::Or(faults, hn::Not(hn::LoadU(d, level.mask + at + i)));
  const uint32_t start = addresses.base + addresses.stride * at + first;
  return hn::AllTrue(d, hn::Eq(faults, hn::Zero(d))) && size_t{start} + kCount <= addresses.count
             ? addresses.data + start
             : nullptr;
}

/// Takes the lanes from `at` by whole chunks or vectors where those are runs, and one at a time elsewhere.
template <typename T, typename Whole, typename Each>
HWY_INLINE void byRuns(const Addresses<T> addresses, const Level level, uint32_t at, const Whole& moveVector,
                       const Each& moveLanes) {
  while (at + kWords <= level.end) {
    if (T* run = at + kChunk <= level.end ? findRun<kChunk>(addresses, level, at) : nullptr) {
      HWY_UNROLL(4)
      for (uint32_t i = 0; i < kChunk; i += kWords)
        moveVector(run + i, at + i);
      at += kChunk;
      continue;
    }
    for (const uint32_t end = std::min(at + kChunk, level.end); at + kWords <= end; at += kWords) {
      if (T* run = findRun<kWords>(addresses, level, at))
        moveVector(run, at);
      else
        moveLanes(at, at + kWords);
    }
  }
  moveLanes(at, level.end);
}

/// A workgroup moves its data in bursts, with arithmetic between. So what the next one will move is asked for early.
template <typename T> HWY_INLINE void prefetchAfter(const Addresses<T>& addresses, const T* run, size_t count) {
  constexpr size_t kLine = 64 / sizeof(T);
  constexpr size_t kLargerThanCaches = (size_t{1} << 20U) / sizeof(T);
  if (addresses.count >= kLargerThanCaches && 2 * count <= static_cast<size_t>(addresses.data + addresses.count - run))
    for (size_t i = count; i < 2 * count; i += kLine)
      hwy::Prefetch(run + i);
}

/// Inactive lanes are never read, since another thread may be writing there.
template <typename T> const DecodedInstruction* load(Machine& machine, const DecodedInstruction* step) {
  const Addresses<T> from(machine, *step);
  const Level level = *machine.active;
  const T* run = level.mask == nullptr ? from.run(level.first, level.end) : nullptr;
  if (run != nullptr)
    prefetchAfter(from, run, level.end - level.first);
  if (sizeof(T) == 4 && run != nullptr && level.first == 0 && level.end % kChunk == 0 &&
      from.run(0, machine.paddedLanes) != nullptr && !machine.memories[step->numbers[0]].isOverwritten) {
    machine.slots[step->result].data = reinterpret_cast<const std::byte*>(run);
    return step + 1;
  }
  auto* to = machine.output<Held<T>>(step->result);
  uint32_t at = level.first;
  if (run != nullptr) {
    for (; at + kWords <= level.end; at += kWords, run += kWords)
      copyWidening(run, to + at);
  } else if (const size_t stride = from.stride;
             level.mask == nullptr && from.offsets == nullptr &&
             size_t{from.base + from.stride * at} + stride * (level.end - at) < from.count + stride) {
    const T* data = from.data;
    HWY_UNROLL(4)
    for (size_t index = from.base + from.stride * at; at < level.end; ++at, index += stride)
      to[at] = data[index]; // NOLINT(bugprone-signed-char-misuse): an int8 is a number.
  }
  byRuns(
      from, level, at, [&](const T* start, uint32_t lane) HWY_ATTR { copyWidening(start, to + lane); },
      [&](uint32_t first, uint32_t end) { loadEachLane(from, level, first, end, to); });
  return step + 1;
}

template <typename T> const DecodedInstruction* store(Machine& machine, const DecodedInstruction* step) {
  const Addresses<T> to(machine, *step);
  const Level level = *machine.active;
  const LaneValues<Held<T>> each(machine, step->operands[2]);
  const uint32_t* from = machine.isScalar(step->operands[2]) ? nullptr : machine.input<uint32_t>(step->operands[2]);
  const auto same = static_cast<uint32_t>(from == nullptr ? each[0] : 0);
  const auto moveVector = [=](T* start, uint32_t lane) HWY_ATTR {
    storeNarrowing(from != nullptr ? hn::LoadU(Words(), from + lane) : hn::Set(Words(), same), start);
  };
  uint32_t at = level.first;
  if (T* run = level.mask == nullptr ? to.run(at, level.end) : nullptr) {
    for (T* next = run; at + kWords <= level.end; at += kWords, next += kWords)
      moveVector(next, at);
    prefetchAfter(to, run, level.end - level.first);
  }
  byRuns(to, level, at, moveVector, [&](uint32_t first, uint32_t end) { storeEachLane(to, level, first, end, each); });
  return step + 1;
}

template <typename T> Handler accessOf(const Instruction& instruction) {
  if constexpr (sizeof(T) == 8)
    return nullptr;
  else
    return instruction.code == Opcode::Load ? load<T> : store<T>;
}

Handler accessFor(const Instruction& instruction) {
  return withMemoryType(instruction.type, [&]<typename T>(T) { return accessOf<T>(instruction); });
}

/// Combines the vectors in order, and then the upper half of the lanes with the lower, again and again.
template <Op kOp, typename T> HWY_INLINE T reduceWords(const Level level, const T* values, uint32_t identity) {
  const Tag<T> d;
  Vec<T> totals = hn::BitCast(d, hn::Set(Words(), identity));
  for (uint32_t at = level.first / kWords * kWords; at < level.end; at += kWords) {
    const Vec<T> combined = Operation<kOp>::of(totals, hn::LoadU(d, values + at), totals);
    totals = hn::IfThenElse(hn::RebindMask(d, activeFrom(level, at)), combined, totals);
  }
  std::array<T, kWords> lanes{};
  hn::StoreU(totals, d, lanes.data());
  for (uint32_t half = kWords / 2; half > 0; half /= 2)
    for (uint32_t i = 0; i < half; ++i)
      lanes[i] = calculate<kOp>(lanes[i], lanes[i + half], T{});
  return lanes[0];
}

template <Op kOp, typename T> const DecodedInstruction* reduce(Machine& machine, const DecodedInstruction* step) {
  const Level level = *machine.active;
  const T* values = machine.input<T>(step->operands[0]);
  if constexpr (sizeof(T) == 4) {
    machine.set(step->result, reduceWords<kOp>(level, values, identityBits(kOp, step->type)));
  } else {
    T total = values[std::min(level.first, machine.paddedLanes - 1)];
    for (uint32_t at = level.first + 1; at < level.end; ++at)
      total = level.has(at) ? calculate<kOp>(total, values[at], T{}) : total;
    machine.set(step->result, total);
  }
  return step + 1;
}

Handler reductionFor(const Instruction& instruction) {
  return withNumberType(instruction.type, [&]<typename T>(T) {
    return withOperation<Op::Add, Op::Mul, Op::Min, Op::Max>(instruction.op,
                                                             [](auto op) -> Handler { return reduce<op(), T>; });
  });
}
