#include "Parse/Tir/Readers/ImageReader.h"

#include "IR/Printer.h"
#include "IR/Rewriter.h"
#include "IR/Walk.h"
#include "Parse/Tir/Sampling.h"

#include <fmt/ranges.h>

namespace tirc {
namespace {

/// Refuses a name that is not among them.
size_t positionAmong(std::span<const std::string_view> names, const Value& given, std::string_view what) {
  const auto found = std::ranges::find(names, given.asString());
  if (found == names.end())
    fail(given.location, "there is no {} named '{}'; choose among {}", what, given.text, fmt::join(names, ", "));
  return static_cast<size_t>(found - names.begin());
}

/// Gives each image the type of its stored bits.
class ImageEncoder : public Rewriter {
public:
  ImageEncoder(Builder& builder, const VarMap<ImageFormat>& formats) : Rewriter(builder), formats_(formats) {}

  const Buffer* stored(const Buffer* buffer) {
    Buffer changed = *buffer;
    changed.type = infoOf(formats_.at(buffer->data)).type;
    const Buffer* made = b.buffer(changed);
    replace(buffer, made);
    return made;
  }

private:
  [[nodiscard]] bool isImage(const Buffer* buffer) const {
    return buffer != nullptr && formats_.contains(buffer->data);
  }

  [[noreturn]] void refuse(const Buffer* buffer, std::string_view what) const {
    fail(b.location, "'{}' is an image of {}, whose channels are converted as they are loaded and stored, so {}",
         buffer->data->name, infoOf(formats_.at(buffer->data)).name, what);
  }

  /// The channel's index is used twice.
  std::vector<Expr> indicesOf(Exprs given) {
    std::vector<Expr> indices = rewrite(given);
    if (indices.back()->has(kHasEffect))
      for (Expr& index : indices)
        index = bind(index);
    return indices;
  }

  Expr visit(Expr e) override {
    if (!isImage(e->buffer))
      return rewriteParts(e);
    if (e->op != Op::Load)
      refuse(e->buffer, "they have no address, for an atomic, a tile or a call");
    const std::vector<Expr> indices = indicesOf(e->args);
    return convertTexel(b, Op::DecodeTexel, b.load(replacementOf(e->buffer), indices), indices.back(),
                        formats_.at(e->buffer->data));
  }

  Stmt visit(Stmt s) override {
    if (!isImage(s->buffer))
      return rewriteParts(s);
    if (s->kind == StmtKind::View)
      refuse(s->buffer, "it can have no view");
    if (s->kind == StmtKind::Alloc)
      return b.alloc(stored(s->buffer));
    const std::vector<Expr> indices = indicesOf(s->indices());
    const Expr value =
        convertTexel(b, Op::EncodeTexel, rewrite(s->value()), indices.back(), formats_.at(s->buffer->data));
    return b.store(replacementOf(s->buffer), indices, value);
  }

  const VarMap<ImageFormat>& formats_;
};

} // namespace

std::optional<ImageFormat> ImageReader::declare(const Buffer* buffer, const Arguments& args) {
  const Syntax* given = args.find("format");
  if (given == nullptr)
    return std::nullopt;
  std::array<std::string_view, kImageFormats.size()> names;
  std::ranges::transform(kImageFormats, names.begin(), &FormatInfo::name);
  const FormatInfo& info = kImageFormats[positionAmong(names, evaluate(*given), "image format")];
  const size_t rank = buffer->shape.size();
  if ((rank != 3 && rank != 4) || !isConstant(buffer->shape.back(), info.channels))
    fail(args.location, "an image of {} has the shape (height, width, {}), or (levels, height, width, {})", info.name,
         info.channels, info.channels);
  if (buffer->type != kFloat32 && buffer->type != info.type)
    fail(args.location, "an image is read and written as float32{}, not as {}",
         info.isEncoded() ? fmt::format(", or as its stored {}", info.type.name()) : "", buffer->type.name());
  formats_[buffer->data] = info.format;
  if (buffer->type != info.type)
    encoded_[buffer->data] = info.format;
  return info.format;
}

Value ImageReader::level(const Value& chain, const Arguments& args) {
  args.allow(1, {"level"});
  const Exprs shape = chain.buffer->shape;
  if (shape.size() != 4 || !chain.items.empty())
    fail(args.location, "'{}' has no mip levels: its shape must be (levels, height, width, channels)",
         chain.buffer->name);
  Expr which = index(args.at(0, "level"));
  if (const std::optional<int64_t> number = constantOf(which);
      number && (*number < 0 || *number >= constantOf(shape[0]).value_or(kMaxElements)))
    fail(args.location, "'{}' has {} levels, so it has no level {}", chain.buffer->name, print(shape[0]), *number);
  which = which->has(kIsStateful) ? code_.defineLet("level", which) : which;
  Value region = chain;
  const Expr zero = b.integer(0);
  region.items = {Value::range(which, b.integer(1)), Value::range(zero, extentAtLevel(b, shape[1], which)),
                  Value::range(zero, extentAtLevel(b, shape[2], which)), Value::range(zero, shape[3])};
  region.integer = 3;
  return region;
}

Expr ImageReader::levelOf(const Value& image) {
  if (image.items.empty())
    return nullptr;
  const Exprs shape = image.buffer->shape;
  const Expr which = image.items[0].items[0].expr;
  bool isLevel = shape.size() == 4 && image.integer == 3;
  for (size_t axis = 1; isLevel && axis < shape.size(); ++axis) {
    const std::vector<Value>& range = image.items[axis].items;
    isLevel = isConstant(range[0].expr, 0) &&
              equal(range[1].expr, axis == 3 ? shape[axis] : extentAtLevel(b, shape[axis], which));
  }
  if (!isLevel)
    fail(image.location, "T.sample takes a whole image or one of its levels, and not a region of '{}'",
         image.buffer->name);
  return b.cast(kInt32, which);
}

std::array<AddressMode, 2> ImageReader::addressModes(const Syntax* given) {
  if (given == nullptr)
    return {AddressMode::Clamp, AddressMode::Clamp};
  const Value value = evaluate(*given);
  const std::span<const Value> names = value.asList();
  if (names.empty() || names.size() > 2)
    fail(given->location, "address takes one mode, or one for u and one for v");
  const auto modeOf = [](const Value& name) {
    return static_cast<AddressMode>(positionAmong(kAddressModeNames, name, "address mode"));
  };
  return {modeOf(names.front()), modeOf(names.back())};
}

Value ImageReader::sample(std::string_view /*name*/, const Arguments& args) {
  args.allow(3, {"image", "u", "v", "lod", "filter", "address", "precise"});
  const Value image = evaluate(args.at(0, "image"));
  if (!image.is(Kind::Buffer))
    image.mismatch("an image");
  const Buffer* buffer = image.buffer;
  const size_t rank = buffer->shape.size();
  const int64_t channels = rank == 3 || rank == 4 ? constantOf(buffer->shape.back()).value_or(0) : 0;
  if (buffer->type != kFloat32 || channels < 1 || channels > kMostChannels)
    fail(image.location,
         "T.sample takes an image, or a float32 buffer of (height, width, 1 to 4 channels), which '{}' "
         "is not",
         buffer->name);
  const auto scalar = [&](const Value& value) {
    if (typer_.toExpr(value)->type.isVector())
      value.mismatch("a scalar");
    return typer_.toType(value, kFloat32);
  };

  Sampling sampling{.buffer = buffer, .level = levelOf(image), .address = addressModes(args.find("address"))};
  const Value first = evaluate(args.at(1, "u"));
  if (args.find(2, "v") == nullptr && first.is(Kind::Expression) && first.expr->type.lanes == 2) {
    if (first.has(kHasEffect))
      fail(first.location, "give this pair of coordinates a name first, since it has an effect");
    sampling.u = b.cast(kFloat32, b.lane(first.expr, 0));
    sampling.v = b.cast(kFloat32, b.lane(first.expr, 1));
  } else {
    sampling.u = scalar(first);
    sampling.v = scalar(evaluate(args.at(2, "v")));
  }
  if (const Syntax* lod = args.find("lod")) {
    if (rank != 4 || sampling.level != nullptr)
      fail(lod->location, "lod chooses among the mip levels of a whole image, but this has just one");
    sampling.lod = scalar(evaluate(*lod));
  }
  constexpr std::array<std::string_view, 2> kFilters{"linear", "nearest"};
  if (const Syntax* filter = args.find("filter"))
    sampling.isLinear = positionAmong(kFilters, evaluate(*filter), "filter") == 0;
  const Syntax* precise = args.find("precise");
  const bool isPrecise = precise != nullptr && evaluate(*precise).asConstant() != 0;
  // A sampler would gain nothing for the nearest texel, and Vulkan does not promise one that filters float32.
  if (const auto format = encoded_.find(buffer->data); format != encoded_.end() && sampling.isLinear && !isPrecise)
    sampling.samplerFormat = format->second;
  return Value::of(sampleFormula(b, sampling));
}

Value ImageReader::loweredOperation(Op op, std::span<const Value> operands, Location where) {
  std::vector<Expr> args;
  for (const Value& operand : operands)
    args.push_back(typer_.toExpr(operand));
  if (!areImageOperands(op, args))
    fail(where, "T.{} is part of lowered code, and does not take these operands", infoOf(op).name);
  return Value::of(b.apply(op, args));
}

/// A callee sees only memory, and would take the stored bits for whatever it declares.
void ImageReader::checkCalls(const Module& module) const {
  const FunctionTable functions(module);
  const auto describe = [&](Expr data) {
    const auto found = formats_.find(data);
    return found != formats_.end() ? fmt::format("an image of {}", infoOf(found->second).name) : "no image";
  };
  const auto check = [&](std::string_view name, Exprs arguments, Location where) {
    const std::vector<Parameter>& parameters = functions.at(name).parameters;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Expr given = arguments[i];
      const Expr taken = parameters[i].var;
      if ((encoded_.contains(given) || encoded_.contains(taken)) && describe(given) != describe(taken))
        fail(where, "the parameter '{}' of '{}' is {}, but its argument is {}", taken->name, name, describe(taken),
             describe(given));
    }
  };
  for (const Function& function : module.functions) {
    const auto checkOwn = [&](Stmt s) {
      if (s->kind == StmtKind::Launch)
        check(s->text, s->exprs, s->location);
      const auto checkCall = [&](Expr e) {
        if (e->op == Op::Call)
          check(e->name, e->args, s->location);
      };
      for (const Expr own : s->exprs)
        forEachExpr(own, checkCall, kHasCall);
    };
    forEachStmt(function.body, checkOwn, kHasCall | kHasLaunch);
  }
}

void ImageReader::encodeImages(Module& module) {
  if (encoded_.empty())
    return;
  for (Function& function : module.functions) {
    ImageEncoder encoder(b, encoded_);
    for (Parameter& parameter : function.parameters)
      if (encoded_.contains(parameter.var))
        parameter.buffer = encoder.stored(parameter.buffer);
    function.body = encoder.rewrite(function.body);
  }
  checkCalls(module);
}

} // namespace tirc
