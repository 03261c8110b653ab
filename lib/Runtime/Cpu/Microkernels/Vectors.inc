// Moving vectors: widening, partial vectors and transposing. Part of SimdMicrokernels.cpp.

template <typename T> using TagOf = hn::CappedTag<T, 16>;
template <typename T> using VectorOf = hn::Vec<TagOf<T>>;
using Floats = VectorOf<float>;
using Ints = VectorOf<int32_t>;

constexpr ptrdiff_t kWidth = hn::MaxLanes(TagOf<float>());
constexpr ptrdiff_t kCacheLine = 64;
/// Otherwise there are 16.
constexpr bool kHas32Registers = kWidth == 16 || HWY_ARCH_ARM_A64;

/// The type of the lanes that elements of memory are loaded into.
template <typename T> using Widened = std::conditional_t<sizeof(T) == 4, T, float>;

#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)) ||                                          \
    (HWY_ARCH_ARM_A64 && (HWY_TARGET & TIRC_NEON_TARGETS) != 0)
using HalfFloats = hn::Rebind<hwy::float16_t, TagOf<float>>;

[[maybe_unused]] HWY_INLINE Floats loadHalves(const hwy::float16_t* from) {
  return hn::PromoteTo(TagOf<float>(), hn::LoadU(HalfFloats(), from));
}

[[maybe_unused]] HWY_INLINE Floats roundedToHalf(Floats values) {
  return hn::PromoteTo(TagOf<float>(), hn::DemoteTo(HalfFloats(), values));
}
#else
// Where the processor has no such instructions, Highway's stand-ins truncate, and lose infinities.
[[maybe_unused]] HWY_INLINE Floats loadHalves(const hwy::float16_t* from) {
  constexpr int32_t kLeastNormal = 0x400;
  constexpr int32_t kInfinity = 0x7C00;
  const TagOf<float> d;
  const TagOf<int32_t> words;
  const Ints bits =
      hn::PromoteTo(words, hn::LoadU(hn::Rebind<uint16_t, decltype(d)>(), reinterpret_cast<const uint16_t*>(from)));
  const Ints size = hn::And(bits, hn::Set(words, 0x7FFF));
  const Ints rebias = hn::IfThenElse(hn::Lt(size, hn::Set(words, kInfinity)), hn::Set(words, (127 - 15) << 23),
                                     hn::Set(words, (255 - 31) << 23));
  const Ints subnormal = hn::BitCast(words, hn::Mul(hn::ConvertTo(d, size), hn::Set(d, 0x1p-24F)));
  const Ints wide =
      hn::IfThenElse(hn::Lt(size, hn::Set(words, kLeastNormal)), subnormal, hn::Add(hn::ShiftLeft<13>(size), rebias));
  return hn::BitCast(d, hn::Or(wide, hn::ShiftLeft<16>(hn::Xor(bits, size))));
}

[[maybe_unused]] HWY_INLINE Floats roundedToHalf(Floats values) {
  const TagOf<float> d;
  const Floats infinity = hn::Set(d, std::numeric_limits<float>::infinity());
  const Floats size = hn::Abs(values);
  // Adding a number whose last place is that of the half rounds away the places below it.
  const Floats shift = hn::Mul(hn::Max(hn::And(size, infinity), hn::Set(d, 0x1p-14F)), hn::Set(d, 0x1p13F));
  const Floats rounded = hn::Sub(hn::Add(size, shift), shift);
  return hn::CopySign(hn::IfThenElse(hn::Ge(size, hn::Set(d, 65520.0F)), infinity, rounded), values);
}
#endif

template <typename T> HWY_INLINE VectorOf<Widened<T>> loadWidening(const T* from) {
  [[maybe_unused]] const TagOf<Widened<T>> d;
  if constexpr (sizeof(T) == 4)
    return hn::LoadU(d, from);
  else if constexpr (std::is_same_v<T, hwy::float16_t>)
    return loadHalves(from);
  else
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, decltype(d)>(), from));
}

/// `count` elements that are `step` apart, and then zeros.
template <typename T> HWY_NOINLINE VectorOf<Widened<T>> loadEach(const T* from, ptrdiff_t step, ptrdiff_t count) {
  T elements[kWidth] = {};
  for (ptrdiff_t i = 0; i < std::min(count, kWidth); ++i)
    elements[i] = from[i * step];
  return loadWidening(elements);
}

/// Reads no more than `count` elements, which is at least 1. Any other lanes are zero.
template <typename T> HWY_INLINE VectorOf<Widened<T>> loadFirst(const T* from, ptrdiff_t count) {
  if (HWY_LIKELY(count >= kWidth))
    return loadWidening(from);
  if constexpr (sizeof(T) == 4 && !HWY_MEM_OPS_MIGHT_FAULT)
    return hn::MaskedLoad(hn::FirstN(TagOf<T>(), static_cast<size_t>(count)), TagOf<T>(), from);
  else
    return loadEach(from, 1, count);
}

template <typename T> HWY_NOINLINE void storeEach(VectorOf<T> values, T* to, ptrdiff_t count) {
  T elements[kWidth];
  hn::StoreU(values, TagOf<T>(), elements);
  std::copy_n(elements, count, to);
}

/// Touches no more than `count` elements.
template <typename T> HWY_INLINE void storeFirst(VectorOf<T> values, T* to, ptrdiff_t count) {
  const TagOf<T> d;
  if (HWY_LIKELY(count >= kWidth))
    hn::StoreU(values, d, to);
  else if constexpr (!HWY_MEM_OPS_MIGHT_FAULT)
    hn::BlendedStore(values, hn::FirstN(d, static_cast<size_t>(count)), d, to);
  else
    storeEach(values, to, count);
}

/// Parts the even lanes of `kCount` vectors from the odd ones until vector i has every element whose place is i modulo
/// `kCount`. With as many vectors as lanes, that transposes them.
template <typename T, ptrdiff_t kCount> HWY_INLINE void deinterleave([[maybe_unused]] VectorOf<T> (&vectors)[kCount]) {
#if HWY_TARGET != HWY_SCALAR
  HWY_UNROLL(4)
  for (ptrdiff_t parts = 1; parts < kCount; parts *= 2) {
    VectorOf<T> parted[kCount];
    HWY_UNROLL(8)
    for (ptrdiff_t i = 0; i < kCount / 2; ++i) {
      parted[i] = hn::ConcatEven(TagOf<T>(), vectors[2 * i + 1], vectors[2 * i]);
      parted[kCount / 2 + i] = hn::ConcatOdd(TagOf<T>(), vectors[2 * i + 1], vectors[2 * i]);
    }
    HWY_UNROLL(16)
    for (ptrdiff_t i = 0; i < kCount; ++i)
      vectors[i] = parted[i];
  }
#endif
}

/// The address need not be in any memory, so it is made as a number.
HWY_INLINE void prefetch(const void* base, ptrdiff_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  hwy::Prefetch(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(bytes)));
}

constexpr ptrdiff_t vectorsFor(ptrdiff_t count) { return (count + kWidth - 1) / kWidth; }
