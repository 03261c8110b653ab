// Turns a kernel's loads and stores of an entry's image parameters into image instructions. See IR/Image.h.
//
// Expects unified threads, and buffers that still have their shapes. Leaves each such kernel a parameter for each way
// in which it sees an image, ahead of its others, and one for each mip level that only the launch knows:
//
//   Out[y, x, 0:4] = encode_texel(v)     ->     stored = decode_texel(encode_texel(v))
//                                               image_write(Out, view, 0, x, y, lane(stored, 0), ...)
//
// The kernel itself rounds what it writes, since devices differ in how they would. A kernel that cannot use the
// instructions keeps its buffer, with a remark, and the runtime gives it a copy of the image.

#include "Arith/Simplifier.h"
#include "IR/Kernel.h"
#include "IR/Walk.h"
#include "Transforms/Images/ImageUse.h"
#include "Transforms/Passes.h"

#include <bit>
#include <map>

namespace tirc {
namespace {

/// What all of a kernel's launches pass for one of its parameters.
struct PassedImage {
  std::optional<ImageFormat> format; ///< Absent unless all pass images of one format.
  /// No other parameter is the same image, and the kernel's views of it are the image as the entry declares it.
  bool isSeenAsDeclared = true;
  std::vector<Stmt> launches;
};
using PassedImages = std::unordered_map<std::string_view, std::vector<PassedImage>>;

bool viewsKeepLayout(Builder& b, Simplifier& host, Stmt launch, const Function& kernel, size_t position,
                     const Buffer* image) {
  const std::vector<Expr> parameters = parameterVars(kernel);
  const auto isSameExtent = [&](Expr inKernel, Expr declared) {
    const Expr passed = substitute(b, inKernel, parameters, launch->exprs.first(parameters.size()));
    return equal(host.rewrite(passed), host.rewrite(declared)) || isConstant(host.rewrite(b.eq(passed, declared)), 1);
  };
  bool keeps = true;
  forEachStmt(kernel.body, [&](Stmt s) {
    if (s->kind == StmtKind::View && s->buffer->data == parameters[position])
      keeps &= s->buffer->type == image->type && s->buffer->strides.empty() && s->buffer->offset == nullptr &&
               std::ranges::equal(s->buffer->shape, image->shape, isSameExtent);
  });
  const Buffer* own = kernel.parameters[position].buffer;
  return keeps &&
         (own == nullptr || (own->type == image->type && std::ranges::equal(own->shape, image->shape, isSameExtent)));
}

PassedImages findPassedImages(Builder& b, const Module& module) {
  const FunctionTable functions(module);
  PassedImages all;
  for (const Function& host : module.functions) {
    if (!host.body->has(kHasLaunch))
      continue;
    Simplifier simplifier(b);
    simplifier.learnParameters(host);
    walkWithFacts(host.body, simplifier.facts, [&](Stmt s) {
      if (s->kind != StmtKind::Launch)
        return;
      const Function& kernel = functions.at(s->text);
      const auto [entry, isFirst] = all.try_emplace(kernel.name, kernel.parameters.size());
      for (size_t i = 0; i < kernel.parameters.size(); ++i) {
        const auto given = std::ranges::find(host.parameters, s->exprs[i], &Parameter::var);
        const std::optional<ImageFormat> format = given != host.parameters.end() ? given->format : std::nullopt;
        PassedImage& passed = entry->second[i];
        passed.format = isFirst || passed.format == format ? format : std::nullopt;
        passed.isSeenAsDeclared &= passed.format && std::ranges::count(s->exprs, s->exprs[i]) == 1 &&
                                   viewsKeepLayout(b, simplifier, s, kernel, i, given->buffer);
        if (passed.format)
          passed.launches.push_back(s);
      }
    });
  }
  return all;
}

/// A parameter that a kernel gains, and its argument in terms of the kernel's earlier parameters.
struct AddedParameter {
  Expr var;
  Expr argument;
};

/// Rewrites one kernel's accesses to one image.
class ImageBinder : public Rewriter {
public:
  ImageBinder(Builder& builder, Expr data, ImageFormat format, ImageUse& use, std::vector<AddedParameter>& added)
      : Rewriter(builder), data_(data), format_(format), use_(use), added_(added) {}

private:
  /// Four float32 from the image, and the format through which they were read.
  struct Texel {
    Expr lanes;
    ImageFormat format;
  };

  [[nodiscard]] bool isImageLoad(Expr e) const { return e->op == Op::Load && e->buffer->data == data_; }
  [[nodiscard]] bool isDecodedLoad(Expr e) const {
    return e->op == Op::DecodeTexel && formatOfConversion(e) == format_ && isImageLoad(e->args[0]);
  }

  Expr levelOperand(Expr fixed) {
    if (fixed == nullptr)
      return b.integer(kAllLevels);
    // A level that does not exist can stand in code that never runs.
    if (const std::optional<int64_t> number = constantOf(fixed))
      return b.integer(std::max<int64_t>(*number, 0));
    const auto [level, isNew] = levels_.try_emplace(fixed, b.var("level", kInt32));
    if (isNew)
      added_.push_back({level->second, fixed});
    return level->second;
  }

  /// An access to the level `fixed`, or to all if that is null. Each kind of binding has a parameter of its own.
  Expr access(Op op, const ImageView& view, Expr fixed, std::vector<Expr> operands) {
    const Expr code = view.code(b);
    const Expr level = levelOperand(fixed);
    const Op kind = op == Op::ImageWrite ? Op::ImageRead : op;
    Expr& image = bindings_[{kind, code->bits, level->op == Op::Var ? level : nullptr, level->bits}];
    if (image == nullptr) {
      image = b.var(data_->name, kHandle);
      added_.push_back({image, data_});
    }
    operands.insert(operands.begin(), {image, code, level});
    return b.apply(op, operands);
  }

  Expr coordinate(Expr index) { return b.cast(kInt32, rewrite(index)); }

  Texel read(const TexelIndex& index) {
    const Expr fixed = use_.fixedLevel(index.level);
    const Expr lod = fixed != nullptr ? b.integer(0) : coordinate(index.level);
    const Expr y = coordinate(index.y);
    const Expr x = coordinate(index.x);
    if (!use_.writesLevel(fixed))
      return {access(Op::ImageFetch, {format_}, fixed, {x, y, lod}), format_};
    const ImageFormat stored = storageFormatOf(format_);
    return {bind(access(Op::ImageRead, {stored}, fixed, {x, y}), "texel"), stored};
  }

  /// The lanes that an index of channels names.
  Expr pick(Expr texel, Expr channel) {
    const bool isSingle = infoOf(format_).channels == 1;
    const unsigned known = channelsOf(channel);
    if (!isSingle && known == 0) {
      texel = bind(texel, "texel");
      channel = bind(channel, "channel");
    }
    std::vector<Expr> picked;
    for (int i = 0; i < channel->type.lanes; ++i) {
      Expr value = b.lane(texel, isSingle || known == 0 ? 0 : std::countr_zero(known) + i);
      for (int other = 1; !isSingle && known == 0 && other < kMostChannels; ++other)
        value = b.select(b.eq(b.lane(channel, i), other), b.lane(texel, other), value);
      picked.push_back(value);
    }
    return b.apply(Op::Vector, picked);
  }

  Expr load(Expr e, bool wantsValue) {
    const TexelIndex index(e->args);
    const Texel texel = read(index);
    const Expr channel = rewrite(index.channel);
    const Expr value = pick(texel.lanes, channel);
    if (wantsValue && texel.format == format_)
      return value;
    const Expr stored = convertTexel(b, Op::EncodeTexel, value, channel, texel.format);
    return wantsValue ? convertTexel(b, Op::DecodeTexel, stored, channel, format_) : stored;
  }

  /// Null if the formula must stay.
  Expr sample(Expr e) {
    const ImageOperands hint(e);
    if (!isDecodedLoad(hint.image()) || hint.view().format != format_)
      return nullptr;
    const bool spansLevels = isConstant(hint.level(), kAllLevels);
    const Expr fixed = spansLevels ? nullptr : use_.fixedLevel(hint.level());
    if (use_.writesLevel(fixed))
      return nullptr;
    const Expr lod = rewrite(fixed == nullptr && !spansLevels ? b.cast(kFloat32, hint.level()) : hint.lod());
    const Expr texel = access(Op::ImageSample, hint.view(), fixed, {rewrite(hint.x()), rewrite(hint.y()), lod});
    return pick(texel, rewrite(hint.image()->args[0]->args.back()));
  }

  Expr visit(Expr e) override {
    if (isImageLoad(e) || isDecodedLoad(e))
      return e->op == Op::Load ? load(e, false) : load(e->args[0], true);
    const Expr sampled = e->op == Op::Filtered ? sample(e) : nullptr;
    if (sampled != nullptr)
      return sampled;
    // Its hints would be read for nothing.
    return e->op == Op::Filtered && isDecodedLoad(e->args[1]) ? rewrite(e->args[0]) : rewriteParts(e);
  }

  Stmt visit(Stmt s) override {
    if (s->kind != StmtKind::Store || s->buffer->data != data_)
      return rewriteParts(s);
    const TexelIndex index(s->indices());
    const ImageFormat format = storageFormatOf(format_);
    const Expr fixed = use_.fixedLevel(index.level);
    const Expr y = bind(coordinate(index.y), "y");
    const Expr x = bind(coordinate(index.x), "x");
    const Expr values = bind(convertTexel(b, Op::DecodeTexel, rewrite(s->value()), index.channel, format), "stored");
    const int first = infoOf(format).channels == 1 ? 0 : std::countr_zero(channelsOf(index.channel));
    const int count = values->type.lanes;
    const Expr old =
        count < infoOf(format).channels ? bind(access(Op::ImageRead, {format}, fixed, {x, y}), "texel") : nullptr;
    std::vector<Expr> operands{x, y};
    for (int channel = 0; channel < kMostChannels; ++channel) {
      if (channel >= first && channel < first + count)
        operands.push_back(b.lane(values, channel - first));
      else
        operands.push_back(old != nullptr ? b.lane(old, channel) : b.real(0, kFloat32));
    }
    return b.stmt(StmtKind::Evaluate, {access(Op::ImageWrite, {format}, fixed, operands)});
  }

  Expr data_;
  ImageFormat format_;
  ImageUse& use_;
  std::vector<AddedParameter>& added_;
  ExprMap<Expr> levels_;
  /// By the kind of access, the view, and the level's variable or number.
  std::map<std::tuple<Op, uint64_t, Expr, uint64_t>, Expr> bindings_;
};

void bindImage(Function& kernel, Expr data, const PassedImage& passed, PassContext& context,
               std::vector<AddedParameter>& added) {
  std::string_view obstacle = "it sees the image twice, or with another shape or type";
  if (passed.format && passed.isSeenAsDeclared) {
    ImageUse use(context.b, kernel, passed.launches, data);
    obstacle = use.obstacle();
    if (obstacle.empty())
      kernel.body = ImageBinder(context.b, data, *passed.format, use, added).rewrite(kernel.body);
  }
  if (passed.format && !obstacle.empty() && context.remark)
    context.remark(kernel.location,
                   fmt::format("this kernel works on a copy of the image '{}', since {}", data->name, obstacle));
}

} // namespace

void bindImages(Module& module, PassContext& context) {
  const auto takesImages = [](const Function& function) {
    return std::ranges::any_of(function.parameters, [](const Parameter& each) { return each.format.has_value(); });
  };
  if (std::ranges::none_of(module.functions, takesImages))
    return;
  Builder& b = context.b;
  const PassedImages passed = findPassedImages(b, module);
  editKernels(module, b, [&](Function& kernel) -> LaunchEdit {
    const std::vector<Expr> earlier = parameterVars(kernel);
    std::vector<AddedParameter> added;
    for (size_t i = 0; passed.contains(kernel.name) && i < earlier.size(); ++i)
      bindImage(kernel, earlier[i], passed.at(kernel.name)[i], context, added);
    for (size_t i = 0; i < added.size(); ++i)
      kernel.parameters.insert(kernel.parameters.begin() + static_cast<ptrdiff_t>(i), {added[i].var});
    return [&b, earlier, added](Stmt launch) {
      std::vector<Expr> exprs;
      for (const AddedParameter& parameter : added)
        exprs.push_back(substitute(b, parameter.argument, earlier, launch->exprs.first(earlier.size())));
      exprs.insert(exprs.end(), launch->exprs.begin(), launch->exprs.end());
      return b.withExprs(launch, exprs);
    };
  });
}

} // namespace tirc
