#include "Program/CpuCode.h"
#include "Program/Plan.h"
#include "Support/Diagnostic.h"
#include "Support/Limits.h"
#include "Support/SizedResults.h"

#include <nlohmann/json.hpp>

namespace tirc {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kNewestVersion = 3;
/// Two levels for each nested step, and one for each nested operation.
constexpr int kDeepest = 8 * kMaxNesting;
constexpr std::array<std::string_view, 14> kStepNames{"let",    "allocate", "store",    "if",     "for",
                                                      "while",  "break",    "continue", "return", "assert",
                                                      "launch", "constant", "call",     "print"};

/// Each record lists its fields once, for both directions. A field that is false or empty is left out.
template <typename Io> void fields(Io& io, HostStep& step) {
  io("step", step.kind)("line", step.location.line)("column", step.location.column)("slot", step.slot)("type",
                                                                                                       step.type);
  // Most steps are in the source itself, and leave this out.
  std::optional<uint32_t> file = step.location.file != 0 ? std::optional(step.location.file) : std::nullopt;
  io("file", file)("prepared", step.isPrepared)("indirect", step.isIndirect);
  if (file && step.location.file == 0)
    step.location.file = *file;
  io("text", step.text)("values", step.exprs)("buffers", step.buffers)("body", step.body)("else", step.otherwise);
}

template <typename Io> void fields(Io& io, EntryParameter& parameter) {
  io("name", parameter.name)("type", parameter.type)("slot", parameter.slot)("tensor", parameter.isTensor)(
      "shape", parameter.shape);
  io("least_elements", parameter.leastElements)("read", parameter.isRead)("written", parameter.isWritten);
  io("result", parameter.isResult)("weight", parameter.isWeight)("format", parameter.format)("may_overwrite",
                                                                                             parameter.mayOverwrite);
}

template <typename Io> void fields(Io& io, Entry& entry) {
  Signature& signature = entry.signature;
  io("name", signature.name)("parameters", signature.parameters)("sizes", signature.sizes)("scalar_slots",
                                                                                           signature.scalarSlots);
  io("buffer_slots", signature.bufferSlots)("no_alias", signature.noAlias)("for_host", entry.isForHost);
  io("marked_no_alias", signature.isMarkedNoAlias);
  // For people and for other hosts: both follow from the body.
  HostExpr peak = entry.peakBytes();
  std::optional<HostExpr> prepared = entry.preparedBytes();
  io("internal", entry.isInternal)("external", entry.external)("peak_bytes", peak)("prepared_bytes", prepared);
  io("body", entry.body);
}

template <typename Io> void fields(Io& io, KernelImage& image) {
  io("format", image.format)("storage", image.isStorage)("address", image.address)("level", image.level);
}

template <typename Io> void fields(Io& io, KernelBuffer& buffer) {
  io("name", buffer.name)("binding", buffer.binding)("read", buffer.isRead)("written", buffer.isWritten)(
      "packed_offset_at", buffer.packedOffsetAt)("shape", buffer.shape)("image", buffer.image);
}

template <typename Io> void fields(Io& io, KernelScalar& scalar) {
  io("name", scalar.name)("type", scalar.type)("offset", scalar.offset);
}

template <typename Io> void fields(Io& io, MatrixShape& shape) {
  io("m", shape.m)("n", shape.n)("k", shape.k)("operand", shape.operand)("result", shape.result);
}

template <typename Io> void fields(Io& io, FloatControls& controls) {
  io("preserves_specials", controls.preservesSpecials)("rounds_to_even", controls.roundsToEven);
  io("preserves_subnormals", controls.preservesSubnormals);
}

template <typename Io> void fields(Io& io, WorkTerm& term) { io("operations", term.operations)("trips", term.trips); }

template <typename Io> void fields(Io& io, KernelInterface& kernel) {
  io("name", kernel.name)("workgroup", kernel.workgroup)("subgroup_size", kernel.subgroupSize)("shared_bytes",
                                                                                               kernel.sharedBytes);
  io("features", kernel.features)("has_loops", kernel.hasLoops)("buffers", kernel.buffers)("scalars", kernel.scalars);
  io("scalar_bytes", kernel.scalarBytes)("scalar_binding", kernel.scalarBinding)("matrix_shape", kernel.matrixShape);
  io("float_controls", kernel.floatControls)("work", kernel.work)("code", kernel.cpuCode);
}

template <typename Io> void fields(Io& io, Plan& plan) {
  io("source", plan.sourceName)("imports", plan.imports)("hardware", plan.hardware)("entries", plan.entries)(
      "kernels", plan.kernels);
}

struct Writer {
  Json object = Json::object();

  template <typename T> Writer& operator()(const char* key, const T& value) {
    Json written = write(value);
    const bool isBlank =
        written.is_string() ? written.get_ref<const std::string&>().empty() : written.is_array() && written.empty();
    if (!written.is_null() && written != false && !isBlank)
      object[key] = std::move(written);
    return *this;
  }

  template <typename T> Writer& operator()(const char* key, const std::optional<T>& value) {
    if (value)
      object[key] = write(*value);
    return *this;
  }

  Writer& operator()(const char* key, const FloatControls& controls) {
    if (controls != FloatControls())
      object[key] = write(controls);
    return *this;
  }

  static Json write(DataType type) { return type.isVoid() ? Json() : Json(type.name()); }
  static Json write(HostStep::Kind kind) { return kStepNames[static_cast<size_t>(kind)]; }
  static Json write(ImageFormat format) { return infoOf(format).name; }
  static Json write(AddressMode mode) { return kAddressModeNames[static_cast<size_t>(mode)]; }
  static Json write(Feature feature) { return nameOf(feature); }
  static Json write(FeatureSet features) { return write(features.list()); }

  static Json write(const HostExpr& e) {
    Json list = Json::array({infoOf(e.op).name, e.type.name()});
    if (familyOf(e.op) == OpFamily::Structure)
      list.push_back(e.type.isSigned() ? Json(static_cast<int64_t>(e.value)) : Json(e.value));
    for (const HostExpr& arg : e.args)
      list.push_back(write(arg));
    return list;
  }

  template <typename T> static Json write(const std::vector<T>& items) {
    Json list = Json::array();
    for (const T& item : items)
      list.push_back(write(item));
    return list;
  }

  template <typename T> static Json write(const T& value) {
    if constexpr (requires(Writer& writer, T& record) { fields(writer, record); }) {
      Writer writer;
      fields(writer, const_cast<T&>(value)); // NOLINT(cppcoreguidelines-pro-type-const-cast): a Writer only reads.
      return std::move(writer.object);
    } else {
      return value;
    }
  }
};

template <typename T> T known(const std::optional<T>& value, const Json& name) {
  if (!value)
    fail("the program's launch plan is damaged: {} is unknown", name.dump());
  return *value;
}

template <typename T> T enumeratorNamed(const Json& name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  return known(found != names.end() ? std::optional(static_cast<T>(found - names.begin())) : std::nullopt, name);
}

struct Reader {
  const Json& object;

  template <typename T> Reader& operator()(const char* key, T& value) {
    if (const auto found = object.find(key); found != object.end())
      read(*found, value);
    return *this;
  }

  static void read(const Json& json, DataType& type) { type = known(DataType::parse(json.get<std::string>()), json); }
  static void read(const Json& json, Feature& feature) { feature = known(featureNamed(json.get<std::string>()), json); }

  static void read(const Json& json, ImageFormat& format) {
    format = known(formatNamed(json.get<std::string>()), json);
  }
  static void read(const Json& json, HostStep::Kind& kind) { kind = enumeratorNamed<HostStep::Kind>(json, kStepNames); }
  static void read(const Json& json, AddressMode& mode) {
    mode = enumeratorNamed<AddressMode>(json, kAddressModeNames);
  }

  static void read(const Json& json, FeatureSet& features) {
    std::vector<Feature> list;
    read(json, list);
    for (const Feature feature : list)
      features.set(feature);
  }

  static void read(const Json& json, HostExpr& e) {
    const auto info = std::ranges::find(kOperations, json.at(0).get<std::string>(), &OpInfo::name);
    e.op = known(info != kOperations.end() ? std::optional(info->op) : std::nullopt, json.at(0));
    read(json.at(1), e.type);
    size_t next = 2;
    if (familyOf(e.op) == OpFamily::Structure)
      read(json.at(next++), e.value);
    while (next < json.size())
      read(json[next++], e.args.emplace_back());
  }

  template <typename T> static void read(const Json& json, std::optional<T>& value) { read(json, value.emplace()); }

  template <typename T> static void read(const Json& json, std::vector<T>& items) {
    for (const Json& item : json.get_ref<const Json::array_t&>())
      read(item, items.emplace_back());
  }

  template <typename T, size_t N> static void read(const Json& json, std::array<T, N>& items) {
    for (size_t i = 0; i < N; ++i)
      read(json.at(i), items[i]);
  }

  template <typename T> static void read(const Json& json, T& value) {
    if constexpr (requires(Reader& reader) { fields(reader, value); }) {
      Reader reader{json};
      fields(reader, value);
    } else {
      if (json.is_number_float())
        fail("the program's launch plan is damaged: {} is not a whole number", json.dump());
      json.get_to(value);
    }
  }
};

/// The oldest version whose readers take the plan rightly, so that most programs still run on an older runtime.
int leastVersion(const Plan& plan) {
  // An older reader would bind a buffer in an image's place.
  if (std::ranges::any_of(plan.kernels, &KernelInterface::imageCount))
    return 3;
  if (std::ranges::count(plan.entries, kAllocateResult, &Entry::external) != 0)
    return 2;
  for (const KernelInterface& kernel : plan.kernels)
    if (!kernel.cpuCode.empty() && cpu::Code::leastVersion(kernel.cpuCode) > 1)
      return 2;
  // A reader of version 1 would add its device's float controls to those that the module has.
  const auto hasControls = [](const KernelInterface& kernel) { return kernel.floatControls != FloatControls(); };
  return std::ranges::any_of(plan.kernels, hasControls) ? 2 : 1;
}

} // namespace

std::string Plan::toJson(int indent) const {
  Json json{{"version", leastVersion(*this)}};
  json.update(Writer::write(*this));
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

Plan Plan::fromJson(std::string_view text) {
  Plan plan;
  try {
    const Json json = Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kDeepest)
        fail("the program's launch plan is nested too deep: the limit is {}", kDeepest);
      return true;
    });
    if (const Json& version = json.at("version");
        !version.is_number_integer() || version < 1 || version > kNewestVersion)
      fail("the program has format version {}, and this tirc reads versions 1 to {}", json.at("version").dump(),
           kNewestVersion);
    Reader::read(json, plan);
  } catch (const Json::exception& error) {
    fail("the program's launch plan is damaged: {}", error.what());
  }
  plan.check();
  return plan;
}

} // namespace tirc
