#include "Parse/Tir/Sampling.h"

#include "Parse/Tir/Value.h"

namespace tirc {
namespace {

class SampleWriter {
public:
  SampleWriter(Builder& builder, const Sampling& sampling) : b(builder), sampling_(sampling) {}

  Expr write() {
    const Expr u = named("u", sampling_.u);
    const Expr v = named("v", sampling_.v);
    const Expr lod = sampling_.lod != nullptr ? named("lod", clampedLod()) : nullptr;
    const std::vector<Tap> levels = levelTaps(lod);
    std::vector<Footprint> footprints;
    const Exprs sides = sampling_.buffer->shape.last(3);
    for (const Tap& level : levels)
      footprints.push_back({level, taps(v, sideAt(sides[0], level), sampling_.address[1]),
                            taps(u, sideAt(sides[1], level), sampling_.address[0])});

    std::vector<Expr> channels;
    for (int64_t channel = 0; channel < sides[2]->scalar().asInt(); ++channel) {
      Expr value = nullptr;
      for (const Footprint& footprint : footprints)
        add(value, footprint.level, filter(footprint, channel));
      if (const std::optional<ImageFormat> format = sampling_.samplerFormat) {
        const Footprint& first = footprints[0];
        const Expr level = lod != nullptr ? b.integer(kAllLevels) : first.level.index;
        value = b.apply(Op::Filtered,
                        {value, texel(first.level, first.rows[0], first.columns[0], channel),
                         ImageView{*format, sampling_.address}.code(b), level, u, v, lod != nullptr ? lod : real(0)});
      }
      channels.push_back(value);
    }
    return withBindings(b, std::move(bindings_), b.apply(Op::Vector, channels));
  }

private:
  /// One row, column or level that a sample takes in.
  struct Tap {
    Expr index;
    Expr weight = nullptr;   ///< Null for 1.
    Expr isInside = nullptr; ///< Null unless it may lie in the border.
  };

  /// The texels that a sample takes from one level.
  struct Footprint {
    Tap level;
    std::vector<Tap> rows;
    std::vector<Tap> columns;
  };

  Expr real(double value) { return b.real(value, kFloat32); }
  Expr floor(Expr value) { return b.apply(Op::Floor, {value}); }
  Expr clamp(Expr value, Expr most) {
    return b.binary(Op::Max, b.binary(Op::Min, value, most), b.integer(0, value->type));
  }

  Expr named(std::string_view name, Expr value) {
    if (value->isLeaf())
      return value;
    const Expr var = b.var(name, value->type);
    bindings_.insert(bindings_.end(), {var, value});
    return var;
  }

  Expr lastLevel() { return b.sub(b.cast(kInt32, sampling_.buffer->shape[0]), 1); }
  Expr clampedLod() { return clamp(sampling_.lod, b.cast(kFloat32, lastLevel())); }
  Expr sideAt(Expr side, const Tap& level) {
    return named("side", extentAtLevel(b, b.cast(kInt32, side), level.index));
  }

  std::vector<Tap> levelTaps(Expr lod) {
    if (lod == nullptr)
      return {{sampling_.level != nullptr ? named("level", sampling_.level) : b.integer(0)}};
    if (!sampling_.isLinear)
      return {{named("level", b.cast(kInt32, b.apply(Op::Ceil, {b.sub(lod, real(0.5))})))}};
    const Expr finer = named("level", b.cast(kInt32, lod));
    const Expr share = named("share", b.sub(lod, b.cast(kFloat32, finer)));
    return {{finer, b.sub(real(1), share)}, {named("level", b.binary(Op::Min, b.add(finer, 1), lastLevel())), share}};
  }

  Tap addressed(Expr index, Expr side, AddressMode mode, Expr weight) {
    const Expr last = b.sub(side, 1);
    switch (mode) {
    case AddressMode::Repeat: return {named("texel", b.floorMod(index, side)), weight};
    case AddressMode::Mirror: {
      const Expr place = named("place", b.floorMod(index, b.mul(side, 2)));
      return {named("texel", b.binary(Op::Min, place, b.sub(b.add(side, last), place))), weight};
    }
    default: {
      const Expr nearest = named("texel", clamp(index, last));
      return {nearest, weight, mode == AddressMode::Border ? b.eq(nearest, index) : nullptr};
    }
    }
  }

  /// Along one side. The centre of texel i is at (i + 0.5) / side.
  std::vector<Tap> taps(Expr coordinate, Expr side, AddressMode mode) {
    const Expr scaled = b.mul(coordinate, b.cast(kFloat32, side));
    if (!sampling_.isLinear)
      return {addressed(named("place", b.cast(kInt32, floor(scaled))), side, mode, nullptr)};
    const Expr place = named("place", b.sub(scaled, real(0.5)));
    const Expr share = named("share", b.sub(place, floor(place)));
    const Expr first = named("first", b.cast(kInt32, floor(place)));
    return {addressed(first, side, mode, b.sub(real(1), share)), addressed(b.add(first, 1), side, mode, share)};
  }

  Expr texel(const Tap& level, const Tap& row, const Tap& column, int64_t channel) {
    const std::array indices{level.index, row.index, column.index, b.integer(channel)};
    return b.load(sampling_.buffer, Exprs(indices).last(sampling_.buffer->shape.size()));
  }

  /// `sum` is null at first.
  void add(Expr& sum, const Tap& tap, Expr value) {
    if (tap.isInside != nullptr)
      value = b.select(tap.isInside, value, real(0));
    if (tap.weight != nullptr)
      value = b.mul(value, tap.weight);
    sum = sum != nullptr ? b.add(sum, value) : value;
  }

  Expr filter(const Footprint& footprint, int64_t channel) {
    Expr sum = nullptr;
    for (const Tap& row : footprint.rows) {
      Expr alongRow = nullptr;
      for (const Tap& column : footprint.columns)
        add(alongRow, column, texel(footprint.level, row, column, channel));
      add(sum, row, alongRow);
    }
    return sum;
  }

  Builder& b;
  const Sampling& sampling_;
  std::vector<Expr> bindings_;
};

} // namespace

Expr sampleFormula(Builder& b, const Sampling& sampling) { return SampleWriter(b, sampling).write(); }

} // namespace tirc
