// Makes one store of the stores that fill a texel channel by channel. A device writes only whole texels, so the
// scheduler must not give one texel's channels to different threads.
//
// Expects subroutines to be inlined. With Out an image parameter:
//
//   for c in range(4):                  texel = alloc_local(4)
//       Out[y, x, c] = f(c)     ->      for c in unroll(4):
//                                           texel[c] = f(c)
//                                       Out[y, x, 0:4] = texel[0:4]
//
// It takes a run of statements that is sure to write each channel that it may write, so it adds no store. Whatever else
// the run reads of the image must provably be other texels.

#include "Arith/Facts.h"
#include "IR/Image.h"
#include "IR/Rewriter.h"
#include "IR/Walk.h"
#include "Transforms/Passes.h"

#include <bit>

namespace tirc {
namespace {

constexpr unsigned kEveryChannel = (1U << static_cast<unsigned>(kMostChannels)) - 1;
/// A name for a longer expression is taken as it is, so that chains of names cost little.
constexpr uint32_t kLongestDefinition = 64;
/// How many statements may lie between the load of a texel and the first store to it.
constexpr size_t kLongestLeadIn = 16;
/// A store may not be put off past these.
constexpr uint32_t kBarsGathering = kHasThreadLoop | kHasBarrier | kHasAllreduce | kHasRegion | kHasLaunch | kHasCall |
                                    kHasAssert | kHasReturn | kHasLoopExit | kHasAddress | kHasTile;

/// Statements that work on one texel.
struct TexelRun {
  const Buffer* image = nullptr;
  std::vector<Expr> place; ///< All its indices but the channel.
  size_t length = 0;
  bool reads = false;
  unsigned mayWrite = 0;
  unsigned mustWrite = 0;
  VarSet channelLoops;
};

class ChannelGatherer {
public:
  ChannelGatherer(Builder& builder, const Function& function, VarSet images)
      : b(builder), images_(std::move(images)), resolver_(builder) {
    forEachStmt(function.body, [&](Stmt s) {
      if (s->kind == StmtKind::Let)
        define(s->var(), s->value());
      for (size_t i = 0; s->kind == StmtKind::Block && i < s->vars.size(); ++i)
        define(s->vars[i], BlockView{s}.axis(i).value);
      if (s->kind == StmtKind::For && !s->isThreadLoop())
        trips_[s->var()] = constantOf(s->extent()).value_or(0);
    });
  }

  Stmt gather(Stmt body) {
    if (!body->has(kHasStore))
      return body;
    std::vector<Stmt> code;
    for (Stmts rest = statementsOf(body); !rest.empty();) {
      const TexelRun run = findRun(rest);
      if (run.length != 0) {
        code.push_back(throughLocalTexel(run, rest.first(run.length)));
      } else {
        std::vector<Stmt> children;
        for (const Stmt child : rest[0]->children)
          children.push_back(gather(child));
        code.push_back(b.withChildren(rest[0], children));
      }
      rest = rest.subspan(std::max<size_t>(run.length, 1));
    }
    return b.seq(code);
  }

private:
  void define(Expr var, Expr value) {
    if (!value->type.isInteger() || !value->isSpeculatable() || value->size > kLongestDefinition)
      return;
    if (const Expr resolved = resolver_.rewrite(value); resolved->size <= kLongestDefinition)
      resolver_.replace(var, b.cast(var->type, resolved));
  }

  std::vector<Expr> placeOf(Exprs indices) { return resolver_.rewrite(indices.first(indices.size() - 1)); }

  bool isAt(const TexelRun& run, const Buffer* buffer, Exprs indices) {
    return buffer == run.image && equal(placeOf(indices), run.place);
  }

  bool isElsewhere(const TexelRun& run, const Access& access) {
    const std::vector<Expr> place = access.buffer == run.image ? placeOf(access.indices) : std::vector<Expr>();
    for (size_t i = 0; i < place.size(); ++i)
      if (const Linear gap = facts_.linear(place[i]).minus(facts_.linear(run.place[i]));
          gap.isConstant() && static_cast<int32_t>(gap.constant) != 0)
        return true;
    return false;
  }

  /// The variable of a loop that counts through the channels, or null.
  Expr channelLoopOf(Expr index) {
    index = resolver_.rewrite(index);
    index = index->op == Op::Cast && index->type.bits >= 32 ? index->args[0] : index;
    const auto trips = trips_.find(index);
    return trips != trips_.end() && trips->second > 0 && trips->second <= kMostChannels ? index : nullptr;
  }

  /// 0 if they are not known. `loops` are those within the run that stand around the store.
  unsigned channelsWritten(Stmt store, const VarSet& loops) {
    if (const Expr loop = channelLoopOf(store->indices().back()); loops.contains(loop))
      return (1U << static_cast<unsigned>(trips_.at(loop))) - 1;
    return channelsOf(resolver_.rewrite(store->indices().back()));
  }

  /// Gives the channels that `s` is sure to write, and notes those that it may.
  unsigned noteWrites(TexelRun& run, Stmt s, VarSet loops) {
    if (s->kind == StmtKind::Store && s->buffer == run.image) {
      const unsigned channels = channelsWritten(s, loops);
      run.mayWrite |= channels != 0 ? channels : kEveryChannel;
      run.channelLoops.insert(channelLoopOf(s->indices().back()));
      return channels;
    }
    if (s->kind == StmtKind::For)
      loops.insert(s->var());
    unsigned inAny = 0;
    unsigned inAll = kEveryChannel;
    unsigned inLast = 0;
    for (const Stmt child : s->children) {
      inLast = noteWrites(run, child, loops);
      inAny |= inLast;
      inAll &= inLast;
    }
    switch (s->kind) {
    case StmtKind::Seq: return inAny;
    case StmtKind::If: return inAll;
    case StmtKind::For: return trips_.at(s->var()) > 0 ? inLast : 0;
    case StmtKind::Block: return isConstant(BlockView{s}.predicate(), 1) ? inLast : 0;
    default: return 0;
    }
  }

  /// Starts a run at the texel that the statements next store to, if the first already works on it, and its place is
  /// known by then.
  TexelRun startRun(Stmts statements) {
    TexelRun run;
    VarSet defined;
    const auto note = [&](Stmt inner) {
      defined.insert(inner->vars.begin(), inner->vars.end());
      if (run.image == nullptr && inner->kind == StmtKind::Store && images_.contains(inner->buffer->data) &&
          inner->buffer->shape.size() >= 3 && isConstant(inner->buffer->shape.back(), kMostChannels))
        run = {inner->buffer, placeOf(inner->indices())};
    };
    for (const Stmt s : statements.first(std::min(statements.size(), kLongestLeadIn))) {
      if (run.image != nullptr || s->has(kBarsGathering))
        break;
      forEachStmt(s, note);
    }
    bool isBegun = false;
    if (run.image != nullptr)
      forEachAccess(statements[0], [&](const Access& access) { isBegun |= isAt(run, access.buffer, access.indices); });
    const auto varies = [&](Expr index) { return index->has(kIsStateful) || usesAny(index, defined); };
    return !isBegun || std::ranges::any_of(run.place, varies) ? TexelRun() : run;
  }

  /// Its length is 0 if there is nothing to gather from the first statement on.
  TexelRun findRun(Stmts statements) {
    TexelRun run = startRun(statements);
    for (size_t i = 0; run.image != nullptr && i < statements.size() && !statements[i]->has(kBarsGathering); ++i) {
      bool fits = true;
      bool writesTexel = false;
      bool writesOthers = false;
      forEachAccess(statements[i], [&](const Access& access) {
        const bool isTexel = isAt(run, access.buffer, access.indices);
        run.reads |= isTexel && access.reads;
        writesTexel |= isTexel && access.writes;
        writesOthers |= !isTexel && access.writes && access.buffer->scope == Scope::Global;
        if (access.buffer->data == run.image->data)
          fits &= isTexel ? !(access.reads && access.writes) : !access.writes && isElsewhere(run, access);
      });
      // A loop of other work may become a kernel of its own.
      if (!fits || (writesOthers && !writesTexel && statements[i]->has(kHasLoop)))
        break;
      run.mustWrite |= noteWrites(run, statements[i], {});
      run.length = writesTexel ? i + 1 : run.length;
    }
    const bool isOneStore = run.length == 1 && statements[0]->kind == StmtKind::Store;
    const bool isSlice =
        run.mustWrite != 0 && std::has_single_bit((run.mustWrite >> std::countr_zero(run.mustWrite)) + 1);
    return !isOneStore && isSlice && run.mayWrite == run.mustWrite ? run : TexelRun();
  }

  Expr slice(unsigned channels) {
    const Expr first = b.integer(std::countr_zero(channels));
    const int count = std::popcount(channels);
    return count == 1 ? first : b.apply(Op::Ramp, kInt32.withLanes(count), {first, b.integer(1)});
  }

  Stmt throughLocalTexel(const TexelRun& run, Stmts statements) {
    b.location = statements[0]->location;
    const Buffer* texel = b.newBuffer("texel", run.image->type, Scope::Local, {b.integer(kMostChannels)});
    const auto inImage = [&](unsigned channels) {
      std::vector<Expr> indices = run.place;
      indices.push_back(slice(channels));
      return indices;
    };
    const auto redirectLoad = [&](Expr e) {
      return e->op == Op::Load && isAt(run, e->buffer, e->args) ? b.load(texel, {e->args.back()}) : e;
    };
    const auto redirectStore = [&](Stmt s) {
      if (s->kind == StmtKind::For && run.channelLoops.contains(s->var()))
        return b.forLoop(s->var(), s->extent(), s->body(), {LoopKind::Unrolled});
      const bool isOfTexel = s->kind == StmtKind::Store && s->buffer == run.image;
      return isOfTexel ? b.store(texel, {s->indices().back()}, s->value()) : s;
    };
    const Stmt allocation = b.alloc(texel);
    const Stmt fill =
        run.reads ? b.store(texel, {slice(kEveryChannel)}, b.load(run.image, inImage(kEveryChannel))) : b.nothing();
    const Stmt store = b.store(run.image, inImage(run.mustWrite), b.load(texel, {slice(run.mustWrite)}));
    const Stmt work = mapStmts(b, mapExprs(b, b.seq(statements), redirectLoad), redirectStore);
    return b.seq({allocation, fill, work, store});
  }

  Builder& b;
  VarSet images_;
  Rewriter resolver_; ///< Puts their definitions in the place of names.
  Facts facts_;
  VarMap<int64_t> trips_; ///< Of each loop, or 0 if they are not constant.
};

} // namespace

void gatherChannels(Function& function, PassContext& context) {
  VarSet images;
  for (const Parameter& parameter : function.parameters)
    if (parameter.format)
      images.insert(parameter.var);
  if (!images.empty())
    function.body = ChannelGatherer(context.b, function, std::move(images)).gather(function.body);
}

} // namespace tirc
