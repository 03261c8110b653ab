// Splits each vector value into its lanes, and makes each buffer of vectors a buffer of scalars, so that later passes
// deal in scalars alone. vectorize-accesses merges loads and stores again where it can.
//
// Expects flat buffers, and no calls or let expressions. Every lane of a store is read before any is written:
//
//   B[Ramp(0, 1, 2)] = A[Ramp(4, 1, 2)]     ->     x = A[4]
//                                                  y = A[5]
//                                                  B[0] = x
//                                                  B[1] = y

#include "IR/Walk.h"
#include "Transforms/Legalize/Bits.h"
#include "Transforms/Legalize/LaneSplitter.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

class Scalarizer : public LaneSplitter {
public:
  using LaneSplitter::LaneSplitter;

private:
  std::vector<Place> placesOf(const Buffer* buffer, Exprs indices) override {
    std::vector<Place> places;
    const int width = buffer->type.lanes;
    for (const Expr index : lanesOf(flatIndexOf(b, indices)))
      for (int lane = 0; lane < width; ++lane)
        places.push_back({replacementOf(buffer), {b.add(b.mul(index, width), lane)}});
    return places;
  }

  Stmt declareScalars(Stmt declaration) override {
    Buffer scalar = *declaration->buffer;
    const Expr whole = flatIndexOf(b, scalar.shape);
    const Expr extent = isConstant(whole, kUnknownExtent)
                            ? whole
                            : b.mul(scalar.shape.empty() ? b.integer(1) : whole, scalar.type.lanes);
    scalar.shape = {&extent, 1};
    scalar.type = scalar.type.element();
    const Buffer* made = b.buffer(scalar);
    replace(declaration->buffer, made);
    return declaration->kind == StmtKind::Alloc ? b.alloc(made) : b.view(made);
  }
};

} // namespace

void scalarizeVectors(Function& function, PassContext& context) {
  for (const Parameter& parameter : function.parameters)
    if (parameter.var->type.isVector())
      fail(function.location, "'{}' is a vector; pass its lanes one by one, or in a buffer", parameter.var->name);
  const auto checkIsView = [&](const Access& access) {
    if (access.buffer->type.isVector() && std::ranges::count(function.parameters, access.buffer, &Parameter::buffer))
      fail(function.location, "'{}' is a parameter of vectors; run 'flatten-buffers' first", access.buffer->name);
  };
  if (function.body->has(kHasVector))
    forEachAccess(function.body, checkIsView);
  function.body = Scalarizer(context.b).rewrite(function.body);
}

} // namespace tirc
