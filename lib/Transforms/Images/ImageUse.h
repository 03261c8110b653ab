#pragma once

// How a kernel uses an image, and whether a device's image instructions can do that.

#include "Arith/Facts.h"
#include "IR/Image.h"
#include "IR/Rewriter.h"

#include <algorithm>

namespace tirc {

class ImageUse {
public:
  /// Expects the kernel's threads to be unified, and its views of `data` to have the image's own layout.
  ImageUse(Builder& builder, const Function& kernel, Stmts launches, Expr data);

  /// Why the kernel must take the image as a buffer, or nothing if it need not.
  [[nodiscard]] std::string_view obstacle() const { return obstacle_; }
  /// A level as an int32 of the kernel's parameters alone, or null if it may differ within a launch. Null means 0.
  /// Every name for a level that the kernel stores to gives the same result.
  Expr fixedLevel(Expr level);
  /// Whether the kernel stores to a level that `fixedLevel` gave.
  [[nodiscard]] bool writesLevel(Expr fixed) const { return std::ranges::count(writtenLevels_, fixed) != 0; }

private:
  Expr ofParameters(Expr value);
  /// Present if it is the same at every launch.
  std::optional<int64_t> distance(Expr level, Expr other);
  std::string_view findObstacle();
  [[nodiscard]] bool mayPassBetweenThreads(bool readsWhatItWrites) const;

  Builder& b;
  const Function& kernel_;
  Stmts launches_;
  Expr data_;
  std::vector<Expr> parameters_;
  Rewriter resolver_; ///< Replaces the names of values that depend on parameters alone.
  Facts facts_;
  std::vector<Expr> writtenLevels_;
  std::string_view obstacle_;
};

} // namespace tirc
