// The innermost loop of a product. It keeps a tile of sums in registers, and at each step adds to them one element from
// each row of the left factor, times a row of vectors from the right one. Part of SimdMicrokernels.cpp.

/// Sums in float32, with a right factor that is widened as it is loaded.
template <typename RightElement> struct FloatMath {
  using Sum = float;
  using Right = RightElement;
  using Operand = Floats;
  static constexpr ptrdiff_t kOperandRegisters = 1;

  static HWY_INLINE Operand spread(float left) { return hn::Set(TagOf<float>(), left); }
  static HWY_INLINE Operand load(const Right* right) { return loadWidening(right); }
  static HWY_INLINE Floats mulAdd(Operand left, Operand right, Floats sum) { return hn::MulAdd(left, right, sum); }
};

/// Sums in int32 of four products at a step: unsigned bytes on the left, and signed ones on the right.
struct ByteMath {
  using Sum = int32_t;
  using Right = int32_t;
  using Tag = TagOf<int32_t>;

#if HWY_TARGET == HWY_AVX3_DL && (HWY_MAJOR > 1 || HWY_MINOR >= 1) // Highway 1.0 lacks the operation.
  using Operand = Ints;
  static constexpr ptrdiff_t kOperandRegisters = 1;

  static HWY_INLINE Operand spread(int32_t left) { return hn::Set(Tag(), left); }
  static HWY_INLINE Operand load(const Right* right) { return hn::LoadU(Tag(), right); }
  static HWY_INLINE Ints mulAdd(Operand left, Operand right, Ints sum) {
    return hn::SumOfMulQuadAccumulate(Tag(), hn::BitCast(hn::Repartition<uint8_t, Tag>(), left),
                                      hn::BitCast(hn::Repartition<int8_t, Tag>(), right), sum);
  }
#elif HWY_TARGET != HWY_SCALAR
  // The bytes are widened to pairs of 16 bits. The older x86 instruction that takes bytes saturates, so it is no use.
  using Halves = hn::Repartition<int16_t, Tag>;
  struct Operand {
    // GCC compiles an implicit constructor for the baseline, from which it cannot call those of NEON's vectors.
    HWY_INLINE Operand() {} // NOLINT(modernize-use-equals-default)
    HWY_INLINE Operand(hn::Vec<Halves> evenBytes, hn::Vec<Halves> oddBytes) : even(evenBytes), odd(oddBytes) {}

    hn::Vec<Halves> even;
    hn::Vec<Halves> odd;
  };
  static constexpr ptrdiff_t kOperandRegisters = 2;

  static HWY_INLINE Operand spread(int32_t left) {
    const auto pairs = hn::BitCast(hn::RebindToUnsigned<Halves>(), hn::Set(Tag(), left));
    return {hn::And(hn::BitCast(Halves(), pairs), hn::Set(Halves(), 0xFF)),
            hn::BitCast(Halves(), hn::ShiftRight<8>(pairs))};
  }
  static HWY_INLINE Operand load(const Right* right) {
    const auto pairs = hn::BitCast(Halves(), hn::LoadU(Tag(), right));
    return {hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), hn::ShiftRight<8>(pairs)};
  }
  static HWY_INLINE Ints mulAdd(const Operand& left, const Operand& right, Ints sum) {
    Ints high = hn::Zero(Tag());
    Ints low = hn::ReorderWidenMulAccumulate(Tag(), left.even, right.even, hn::Zero(Tag()), high);
    low = hn::ReorderWidenMulAccumulate(Tag(), left.odd, right.odd, low, high);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(low, high));
  }
#else
  using Operand = int32_t;
  static constexpr ptrdiff_t kOperandRegisters = 1;

  static HWY_INLINE Operand spread(int32_t left) { return left; }
  static HWY_INLINE Operand load(const Right* right) { return *right; }
  static HWY_INLINE Ints mulAdd(Operand left, Operand right, Ints sum) {
    int32_t products = 0;
    for (int at = 0; at < 32; at += 8)
      products += static_cast<uint8_t>(left >> at) * static_cast<int8_t>(right >> at);
    return hn::Add(sum, hn::Set(Tag(), products));
  }
#endif
};

/// The most steps that a register tile takes along one row of the left factor.
constexpr ptrdiff_t kMostSteps = 256;
/// What a row that is picked from outside the left factor holds.
template <typename T> constexpr T kZeros[kMostSteps] = {};

/// The elements from `column` of the row that `picks` names for `row` and `tap`.
template <typename T>
HWY_INLINE const T* pickedRow(const Matrix& left, const Matrix& picks, ptrdiff_t row, ptrdiff_t tap, ptrdiff_t column) {
  const ptrdiff_t picked = *picks.at<const uint32_t>(row, tap);
  return picked < left.rows ? reinterpret_cast<const T*>(left.data) + (picked * left.down + column) : kZeros<T>;
}

/// A part of a product: some columns, and for each of some taps, the same steps. A plain product has one tap.
struct Block {
  ptrdiff_t firstColumn;
  ptrdiff_t columns;
  ptrdiff_t firstTap;
  ptrdiff_t taps;
  ptrdiff_t firstStep;
  ptrdiff_t steps;
};

/// A block of the right factor. Each of its rows can be read as whole vectors.
template <typename T> struct Panel {
  const T* data;
  ptrdiff_t pitch;
};

/// Memory that a later block will need. A register tile asks for a little of it at each step.
struct Lookahead {
  const void* base;
  ptrdiff_t bytesPerStep;
};

template <typename Math, ptrdiff_t kRows, ptrdiff_t kVectors>
void multiplyTile(const ProductOperands& operands, ptrdiff_t firstRow, const Block& block,
                  Panel<typename Math::Right> panel, Lookahead ahead) {
  using Sum = typename Math::Sum;
  Sum* const sums = operands.sums.at<Sum>(firstRow, block.firstColumn);
  const ptrdiff_t sumsPitch = operands.sums.down;
  const ptrdiff_t inLastVector = block.columns - (kVectors - 1) * kWidth;
  VectorOf<Sum> totals[kRows][kVectors];
  HWY_UNROLL(8)
  for (ptrdiff_t r = 0; r < kRows; ++r) {
    HWY_UNROLL(4)
    for (ptrdiff_t v = 0; v < kVectors; ++v)
      totals[r][v] = hn::Zero(TagOf<Sum>());
  }

  const Matrix& left = operands.left;
  const ptrdiff_t across = left.across;
  const typename Math::Right* right = panel.data;
  ptrdiff_t rightAt = 0;
  ptrdiff_t aheadAt = 0;
  for (ptrdiff_t tap = block.firstTap; tap < block.firstTap + block.taps; ++tap) {
    const Sum* rows[kRows];
    HWY_UNROLL(8)
    for (ptrdiff_t r = 0; r < kRows; ++r)
      rows[r] = operands.picksRows ? pickedRow<Sum>(left, operands.extra, firstRow + r, tap, block.firstStep)
                                   : left.at<const Sum>(firstRow + r, block.firstStep);
    ptrdiff_t leftAt = 0;
    for (ptrdiff_t steps = block.steps; steps > 0; --steps) {
      typename Math::Operand factors[kVectors];
      HWY_UNROLL(4)
      for (ptrdiff_t v = 0; v < kVectors; ++v)
        factors[v] = Math::load(right + rightAt + v * kWidth);
      prefetch(ahead.base, aheadAt);
      HWY_UNROLL(8)
      for (ptrdiff_t r = 0; r < kRows; ++r) {
        const typename Math::Operand factor = Math::spread(rows[r][leftAt]);
        HWY_UNROLL(4)
        for (ptrdiff_t v = 0; v < kVectors; ++v)
          totals[r][v] = Math::mulAdd(factor, factors[v], totals[r][v]);
      }
      leftAt += across;
      rightAt += panel.pitch;
      aheadAt += ahead.bytesPerStep;
    }
  }

  HWY_UNROLL(8)
  for (ptrdiff_t r = 0; r < kRows; ++r) {
    HWY_UNROLL(4)
    for (ptrdiff_t v = 0; v < kVectors; ++v) {
      Sum* const place = sums + r * sumsPitch + v * kWidth;
      const ptrdiff_t count = v + 1 == kVectors ? inLastVector : kWidth;
      storeFirst(hn::Add(loadFirst(place, count), totals[r][v]), place, count);
    }
  }
}

/// With more rows than this, it pays to prepare the right factor for them.
constexpr ptrdiff_t kFewRows = 4;

/// The register tiles for one kind of arithmetic, by their vectors and rows.
template <typename Math> class RegisterTiles {
public:
  using Function = void (*)(const ProductOperands&, ptrdiff_t, const Block&, Panel<typename Math::Right>, Lookahead);

  static constexpr ptrdiff_t kMostVectors = kHas32Registers ? 4 : 2;

  /// As many as leave registers for the operands of a step, and general ones for a pointer to each row.
  static constexpr ptrdiff_t mostRows(ptrdiff_t vectors) {
    const ptrdiff_t forOperands = (vectors + 2) * Math::kOperandRegisters;
    const ptrdiff_t fitting = ((kHas32Registers ? 32 : 16) - forOperands) / vectors;
    return std::min(fitting, sizeof(typename Math::Right) == 4 ? kMostRows : kFewRows);
  }

  static Function of(ptrdiff_t rows, ptrdiff_t vectors) {
    static constexpr auto kFunctions = all(std::make_integer_sequence<ptrdiff_t, kMostVectors * kMostRows>());
    return kFunctions[static_cast<size_t>((vectors - 1) * kMostRows + rows - 1)];
  }

private:
  static constexpr ptrdiff_t kMostRows = 8;

  template <ptrdiff_t... kAt> static constexpr auto all(std::integer_sequence<ptrdiff_t, kAt...> /*places*/) {
    return std::array<Function, sizeof...(kAt)>{
        multiplyTile<Math, std::min(kAt % kMostRows + 1, mostRows(kAt / kMostRows + 1)), kAt / kMostRows + 1>...};
  }
};
