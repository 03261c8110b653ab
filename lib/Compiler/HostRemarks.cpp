// Reads a finished plan for the steps at which the host waits for the device. Most are only consequences, so the one to
// name is that which could not have moved to the device: a loop, an assertion, a result or a size.

#include "Compiler/HostRemarks.h"

#include <fmt/format.h>

#include <algorithm>

namespace tirc {
namespace {

class HostPartFinder {
  using Kind = HostStep::Kind;

public:
  HostPartFinder(const Plan& plan, const Signature& signature)
      : plan_(plan), buffers_(signature.bufferSlots), isFromDevice_(signature.scalarSlots) {
    for (const EntryParameter& parameter : signature.parameters)
      if (parameter.isTensor)
        buffers_[parameter.slot] = {parameter.name, true, true};
  }

  void walk(const std::vector<HostStep>& steps, bool isDecidedByDevice) {
    for (const HostStep& step : steps) {
      const auto own = std::span(step.exprs).first(step.exprs.size() - (step.isIndirect ? 3 : 0));
      bool isFed = false;
      for (const HostExpr& e : own)
        isFed |= feeds(e, step);
      note(step, isFed, isDecidedByDevice);
      const bool decides = isDecidedByDevice || (isFed && step.kind == Kind::If);
      walk(step.body, decides);
      walk(step.otherwise, decides);
    }
  }

  bool launches = false;
  std::optional<HostPart> cause;
  std::optional<HostPart> firstAccess;
  std::optional<HostPart> firstPrint;

private:
  struct BufferUse {
    std::string_view name;
    /// The caller or a kernel gives it its contents.
    bool isFilledOnDevice = false;
    bool isUsedOnDevice = false;
    /// It is the host's own, and holds something that came from the device.
    bool isFed = false;
  };

  static void keepFirst(std::optional<HostPart>& part, const HostStep& step, std::string text) {
    if (!part)
      part = {step.location, std::move(text)};
  }

  bool feeds(const HostExpr& e, const HostStep& step) {
    bool isFed = e.op == Op::Var && isFromDevice_[e.value];
    if (e.op == Op::Load) {
      const BufferUse& buffer = buffers_[e.value];
      if (buffer.isFilledOnDevice)
        keepFirst(firstAccess, step, fmt::format("reads '{}' here", buffer.name));
      isFed = buffer.isFilledOnDevice || buffer.isFed;
    }
    for (const HostExpr& arg : e.args)
      isFed |= feeds(arg, step);
    return isFed;
  }

  void noteLaunch(const HostStep& step) {
    launches = true;
    for (size_t i = 0; i < step.buffers.size(); ++i) {
      BufferUse& buffer = buffers_[step.buffers[i]];
      buffer.isUsedOnDevice = true;
      buffer.isFilledOnDevice |= plan_.kernels[step.slot].buffers[i].isWritten;
    }
  }

  void note(const HostStep& step, bool isFed, bool isDecidedByDevice) {
    const auto blameIf = [&](bool holds, std::string_view text) {
      if (holds)
        keepFirst(cause, step, std::string(text));
    };
    switch (step.kind) {
    case Kind::Let: isFromDevice_[step.slot] = isFed; break;
    case Kind::Launch: noteLaunch(step); break;
    case Kind::Allocate:
      buffers_[step.slot].name = step.text;
      blameIf(isFed, "waits for the size of a temporary here");
      break;
    case Kind::Store:
      buffers_[step.slot].isFed |= isFed || isDecidedByDevice;
      if (buffers_[step.slot].isUsedOnDevice)
        keepFirst(firstAccess, step, fmt::format("stores to '{}' here", buffers_[step.slot].name));
      break;
    case Kind::For:
    case Kind::While:
      blameIf(isFed, "waits to learn how often this loop repeats; a fixed number of trips, each under an 'if', would "
                     "stay on the device");
      break;
    case Kind::Break:
    case Kind::Continue:
      blameIf(isDecidedByDevice,
              "waits to learn whether to jump here; an 'if' around the rest would stay on the device");
      break;
    case Kind::Return:
      blameIf(isFed || isDecidedByDevice, "waits to return here; a result in a buffer needs no wait");
      break;
    case Kind::Assert: blameIf(isFed || isDecidedByDevice, "waits to check this assertion"); break;
    case Kind::Print: keepFirst(firstPrint, step, "prints this line"); break;
    case Kind::Call:
      blameIf(!step.isPrepared, fmt::format("runs '{}' itself", plan_.entries[step.slot].signature.name));
      break;
    default: break;
    }
  }

  const Plan& plan_;
  std::vector<BufferUse> buffers_;
  std::vector<bool> isFromDevice_;
};

} // namespace

std::optional<HostPart> findHostPart(const Plan& plan, const Entry& entry) {
  HostPartFinder finder(plan, entry.signature);
  // A loop's later steps feed its earlier ones.
  finder.walk(entry.body, false);
  finder.walk(entry.body, false);
  std::optional<HostPart> part = finder.cause ? finder.cause : finder.firstAccess;
  // The loop that reads a kernel's lines is not one that the author wrote.
  part = finder.firstPrint ? finder.firstPrint : part;
  if (!finder.launches || !part)
    return std::nullopt;
  part->text = "the host takes part in this call, so it cannot be recorded: it " + part->text;
  return part;
}

} // namespace tirc
