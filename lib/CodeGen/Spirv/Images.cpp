#include "CodeGen/Spirv/Images.h"

#include "IR/Image.h"
#include "IR/Walk.h"

namespace tirc::spirv {
namespace {

/// Every device can store to these.
spv::ImageFormat storageFormat(ImageFormat format) {
  switch (format) {
  case ImageFormat::Rgba16Float: return spv::ImageFormat::Rgba16f;
  case ImageFormat::Rgba32Float: return spv::ImageFormat::Rgba32f;
  case ImageFormat::R32Float: return spv::ImageFormat::R32f;
  default: return spv::ImageFormat::Rgba8;
  }
}

/// Numbers the handles and the scalars apart, as the interface does.
VarMap<size_t> positionsOfParameters(const Function& kernel) {
  VarMap<size_t> positions;
  for (std::array<size_t, 2> counts{}; const Parameter& parameter : kernel.parameters)
    positions[parameter.var] = counts[parameter.var->type.isHandle() ? 1 : 0]++;
  return positions;
}

KernelImage imageOf(Expr access, const VarMap<size_t>& positions) {
  const ImageOperands operands(access);
  const ImageView view = operands.view();
  KernelImage image{.format = view.format};
  if (access->op == Op::ImageSample)
    image.address.assign(view.address.begin(), view.address.end());
  image.isStorage = access->op == Op::ImageRead || access->op == Op::ImageWrite;
  if (const Expr level = operands.level(); level->op == Op::Var && positions.contains(level))
    image.level = {Op::Var, kInt32, positions.at(level)};
  else if (constantOf(level).value_or(kAllLevels) >= 0)
    image.level = {Op::Const, kInt32, level->bits};
  else if (!isConstant(level, kAllLevels) || image.isStorage)
    fail("the level that '{}' binds must be a constant or a parameter of its kernel", infoOf(access->op).name);
  return image;
}

} // namespace

void describeImages(const Function& kernel, KernelInterface& interface) {
  if (!kernel.body->has(kHasMath))
    return;
  const VarMap<size_t> positions = positionsOfParameters(kernel);
  VarMap<Expr> firstAccesses;
  const auto note = [&](Expr e) {
    if (!isImageAccess(e->op))
      return;
    const Expr handle = ImageOperands(e).image();
    if (!positions.contains(handle))
      fail(kernel.location, "'{}' is used as an image, but is no parameter of its kernel", handle->name);
    KernelBuffer& binding = interface.buffers[positions.at(handle)];
    const KernelImage image = imageOf(e, positions);
    const auto [first, isFirst] = firstAccesses.try_emplace(handle, e);
    const bool isOneWay = isFirst ? !binding.isRead && !binding.isWritten
                                  : equal(first->second->args.first(3), e->args.first(3)) && binding.image &&
                                        binding.image->isStorage == image.isStorage &&
                                        binding.image->address == image.address;
    if (!isOneWay)
      fail(kernel.location, "this kernel binds '{}' in two ways, each of which needs a parameter", handle->name);
    binding.image = image;
    binding.shape = infoOf(image.format).name;
    (e->op == Op::ImageWrite ? binding.isWritten : binding.isRead) = true;
  };
  forEachExpr(kernel.body, note, kHasMath);
  if (!std::ranges::is_partitioned(interface.buffers, [](const KernelBuffer& each) { return each.image.has_value(); }))
    fail(kernel.location, "a kernel's images must come before its buffers");
}

KernelImages::KernelImages(FunctionBuilder& code, const Function& kernel, const KernelInterface& interface,
                           bool givesNames)
    : code_(code) {
  for (size_t next = 0; const Parameter& parameter : kernel.parameters) {
    const KernelBuffer* binding = parameter.var->type.isHandle() ? &interface.buffers[next++] : nullptr;
    if (binding == nullptr || !binding->image)
      continue;
    const Variable variable = variables_[parameter.var] = declare(*binding, *binding->image);
    if (givesNames)
      code_.module.name(variable.id, binding->name);
  }
}

KernelImages::Variable KernelImages::declare(const KernelBuffer& binding, const KernelImage& image) {
  ModuleBuilder& module = code_.module;
  Id type = module.imageType(image.isStorage ? storageFormat(image.format) : spv::ImageFormat::Unknown);
  type = image.hasSampler() ? module.sampledImageType(type) : type;
  const Id id = module.variable(spv::StorageClass::UniformConstant, type);
  module.decorate(id, spv::Decoration::DescriptorSet, 0);
  module.decorate(id, spv::Decoration::Binding, binding.binding);
  if (image.isStorage && !binding.isRead)
    module.decorate(id, spv::Decoration::NonReadable);
  return {id, type};
}

Value KernelImages::emit(Expr access, const std::function<Value(Expr)>& emitOperand) {
  const auto vectorOf = [&](Exprs parts) {
    std::vector<Value> lanes;
    for (const Expr part : parts)
      lanes.push_back(emitOperand(part));
    return code_
        .emitList(spv::Op::OpCompositeConstruct, parts[0]->type.withLanes(static_cast<int>(parts.size())), lanes)
        .id;
  };
  const ImageOperands operands(access);
  const Id place = vectorOf(std::array{operands.x(), operands.y()});
  const Variable variable = variables_.at(operands.image());
  const Id image = code_.emitWithType(spv::Op::OpLoad, variable.type, variable.id);
  if (access->op == Op::ImageWrite) {
    code_.emitVoid(spv::Op::OpImageWrite, image, place, vectorOf(operands.written()));
    return {};
  }
  if (access->op == Op::ImageRead)
    return code_.emit(spv::Op::OpImageRead, access->type, image, place);
  return code_.emit(access->op == Op::ImageFetch ? spv::Op::OpImageFetch : spv::Op::OpImageSampleExplicitLod,
                    access->type, image, place, spv::ImageOperandsMask::Lod, emitOperand(operands.lod()).id);
}

} // namespace tirc::spirv
