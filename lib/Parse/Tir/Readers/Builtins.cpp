#include "Parse/Tir/Readers/Builtins.h"

#include "Parse/Tir/Readers/BindingReader.h"
#include "Parse/Tir/Readers/BlockReader.h"
#include "Parse/Tir/Readers/BufferReader.h"
#include "Parse/Tir/Readers/CallReader.h"
#include "Parse/Tir/Readers/CollectiveReader.h"
#include "Parse/Tir/Readers/FunctionReader.h"
#include "Parse/Tir/Readers/ImageReader.h"
#include "Parse/Tir/Readers/IntrinsicReader.h"
#include "Parse/Tir/Readers/LoopReader.h"
#include "Parse/Tir/Readers/MatrixReader.h"
#include "Parse/Tir/Readers/OperationReader.h"
#include "Parse/Tir/Readers/PrintReader.h"
#include "Parse/Tir/Readers/ShaderReader.h"
#include "Parse/Tir/Readers/StatementReader.h"
#include "Parse/Tir/Readers/VectorReader.h"

namespace tirc {
namespace {

/// A call's meaning. `name` is the path after "T.".
using BuiltinHandler = Value (*)(const Readers& read, std::string_view name, const Arguments& args);

struct Builtin {
  std::string_view name;
  BuiltinHandler handler;
};

template <typename R> using BuiltinMethod = Value (R::*)(std::string_view, const Arguments&);

template <typename R> R& readerOf(const Readers& read, BuiltinMethod<R> /*method*/) {
  return std::get<R&>(std::tie(read.bindings, read.blocks, read.buffers, read.calls, read.collectives, read.functions,
                               read.images, read.intrinsics, read.loops, read.matrices, read.operations, read.prints,
                               read.shaders, read.statements, read.vectors));
}

/// The handler that calls a method of whichever reader has it.
template <auto Method> Value by(const Readers& read, std::string_view name, const Arguments& args) {
  return (readerOf(read, Method).*Method)(name, args);
}

/// For annotations that say nothing which tirc does not work out by itself.
Value ignore(const Readers& /*read*/, std::string_view /*name*/, const Arguments& /*args*/) { return {}; }

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"axis.spatial", by<&BlockReader::blockAxis>},
    {"axis.reduce", by<&BlockReader::blockAxis>},
    {"axis.remap", by<&BlockReader::blockAxis>},
    {"axis.S", by<&BlockReader::blockAxis>},
    {"axis.R", by<&BlockReader::blockAxis>},
    {"axis.scan", by<&BlockReader::blockAxis>},
    {"axis.opaque", by<&BlockReader::blockAxis>},
    {"reads", ignore},
    {"writes", ignore},
    {"block_attr", ignore},
    {"sblock_attr", ignore},
    {"realize", ignore},
    {"prefetch", ignore},
    {"preflattened_buffer", ignore},
    {"func_name", ignore},
    {"Cast", by<&IntrinsicReader::conversion>},
    {"cast", by<&IntrinsicReader::conversion>},
    {"reinterpret", by<&IntrinsicReader::conversion>},
    {"const", by<&IntrinsicReader::conversion>},
    {"IntImm", by<&IntrinsicReader::conversion>},
    {"FloatImm", by<&IntrinsicReader::conversion>},
    {"evaluate", by<&StatementReader::simpleStatement>},
    {"ret", by<&StatementReader::simpleStatement>},
    {"Return", by<&StatementReader::simpleStatement>},
    {"thread_return", by<&StatementReader::simpleStatement>},
    {"break_loop", by<&StatementReader::simpleStatement>},
    {"continue_loop", by<&StatementReader::simpleStatement>},
    {"Assert", by<&StatementReader::simpleStatement>},
    {"assume", by<&StatementReader::simpleStatement>},
    {"where", by<&StatementReader::simpleStatement>},
    {"buffer_store", by<&StatementReader::simpleStatement>},
    {"tvm_storage_sync", by<&StatementReader::simpleStatement>},
    {"print_line", by<&PrintReader::printLine>},
    {"let", by<&BindingReader::letBinding>},
    {"Let", by<&BindingReader::letBinding>},
    {"LetStmt", by<&BindingReader::letBinding>},
    {"bind", by<&BindingReader::letBinding>},
    {"Bind", by<&BindingReader::letBinding>},
    {"Buffer", by<&BufferReader::declareBuffer>},
    {"buffer", by<&BufferReader::declareBuffer>},
    {"buffer_decl", by<&BufferReader::declareBuffer>},
    {"decl_buffer", by<&BufferReader::declareBuffer>},
    {"alloc_buffer", by<&BufferReader::declareBuffer>},
    {"sblock_alloc_buffer", by<&BufferReader::declareBuffer>},
    {"alloc_shared", by<&BufferReader::declareBuffer>},
    {"alloc_local", by<&BufferReader::declareBuffer>},
    {"local_scalar", by<&BufferReader::declareBuffer>},
    {"shared_scalar", by<&BufferReader::declareBuffer>},
    {"decl_scalar", by<&BufferReader::declareBuffer>},
    {"allocate", by<&BufferReader::allocateRaw>},
    {"allocate_const", by<&BufferReader::allocateConstant>},
    {"match_buffer", by<&BufferReader::matchBuffer>},
    {"sample", by<&ImageReader::sample>},
    {"launch_thread", by<&LoopReader::launchThread>},
    {"env_thread", by<&LoopReader::launchThread>},
    {"attr", by<&LoopReader::attribute>},
    {"device_entry", by<&LoopReader::attribute>},
    {"cta_id", by<&LoopReader::threadIds>},
    {"thread_id", by<&LoopReader::threadIds>},
    {"warp_id", by<&LoopReader::threadIds>},
    {"lane_id", by<&LoopReader::threadIds>},
    {"func_attr", by<&FunctionReader::functionAttributes>},
    {"target", by<&FunctionReader::target>},
    {"call_packed", by<&CallReader::callPacked>},
    {"tvm_call_packed", by<&CallReader::callPacked>},
    {"call_ffi_kernel", by<&CallReader::callPacked>},
    {"min_value", by<&IntrinsicReader::typeLimit>},
    {"max_value", by<&IntrinsicReader::typeLimit>},
    {"infinity", by<&IntrinsicReader::typeLimit>},
    {"Ramp", by<&IntrinsicReader::vector>},
    {"ramp", by<&IntrinsicReader::vector>},
    {"Broadcast", by<&IntrinsicReader::vector>},
    {"broadcast", by<&IntrinsicReader::vector>},
    {"Shuffle", by<&IntrinsicReader::vector>},
    {"shuffle", by<&IntrinsicReader::vector>},
    {"vector", by<&VectorReader::construct>},
    {"lane", by<&IntrinsicReader::vector>},
    {"vectorlow", by<&IntrinsicReader::vector>},
    {"vectorhigh", by<&IntrinsicReader::vector>},
    {"vectorcombine", by<&IntrinsicReader::vector>},
    {"clamp", by<&ShaderReader::function>},
    {"mix", by<&ShaderReader::function>},
    {"step", by<&ShaderReader::function>},
    {"smoothstep", by<&ShaderReader::function>},
    {"fract", by<&ShaderReader::function>},
    {"sign", by<&ShaderReader::function>},
    {"dot", by<&ShaderReader::function>},
    {"cross", by<&ShaderReader::function>},
    {"length", by<&ShaderReader::function>},
    {"distance", by<&ShaderReader::function>},
    {"normalize", by<&ShaderReader::function>},
    {"reflect", by<&ShaderReader::function>},
    {"call_intrin", by<&OperationReader::namedCall>},
    {"call_extern", by<&OperationReader::namedCall>},
    {"call_pure_extern", by<&OperationReader::namedCall>},
    {"call_spirv_pure_glsl450", by<&OperationReader::namedCall>},
    {"var", by<&IntrinsicReader::declareSize>},
    {"Var", by<&IntrinsicReader::declareSize>},
    {"size_var", by<&IntrinsicReader::declareSize>},
    {"SizeVar", by<&IntrinsicReader::declareSize>},
    {"buffer_var", by<&IntrinsicReader::declareSize>},
    {"len", by<&IntrinsicReader::helperValue>},
    {"meta_var", by<&IntrinsicReader::helperValue>},
    {"likely", by<&IntrinsicReader::helperValue>},
    {"unchecked", by<&IntrinsicReader::helperValue>},
    {"Range", by<&IntrinsicReader::helperValue>},
    {"Range.from_min_extent", by<&IntrinsicReader::helperValue>},
    {"comm_reducer", by<&IntrinsicReader::helperValue>},
    {"address_of", by<&IntrinsicReader::helperValue>},
    {"float", by<&IntrinsicReader::helperValue>},
    {"int", by<&IntrinsicReader::toInteger>},
    {"tvm_warp_activemask", by<&IntrinsicReader::helperValue>},
    {"tvm_thread_invariant", by<&IntrinsicReader::helperValue>},
    {"tvm_thread_allreduce", by<&CollectiveReader::allreduce>},
    {"thread_allreduce", by<&CollectiveReader::allreduce>},
    {"subgroup_ballot", by<&CollectiveReader::ballot>},
    {"tvm_fill_fragment", by<&MatrixReader::fragmentTransfer>},
    {"tvm_load_matrix_sync", by<&MatrixReader::fragmentTransfer>},
    {"tvm_store_matrix_sync", by<&MatrixReader::fragmentTransfer>},
    {"tvm_mma_sync", by<&MatrixReader::fragmentProduct>},
    {"tile_fill", by<&MatrixReader::tileOperation>},
    {"tile_copy", by<&MatrixReader::tileOperation>},
    {"tile_mul_add", by<&MatrixReader::tileOperation>},
    {"tile_byte_mul_add", by<&MatrixReader::tileOperation>},
    {"tile_gather_mul_add", by<&MatrixReader::tileOperation>},
    {"tile_depthwise_mul_add", by<&MatrixReader::tileOperation>},
    {"tile_unpack_mul_add", by<&MatrixReader::tileOperation>},
});

} // namespace

void unknownBuiltin(std::string_view name, Location where) {
  for (const std::string_view prefix : {"tvm_", "ptx", "cuda", "mma_", "simdgroup", "call_", "texture", "vscale"})
    if (name.starts_with(prefix))
      fail(where, "T.{} is not supported", name);
  std::vector<std::string_view> known{"ceildiv", "float16", "float32", "float64", "int32",
                                      "int64",   "uint32",  "sblock",  "block"};
  for (const Builtin& builtin : kBuiltins)
    known.push_back(builtin.name);
  for (const OpInfo& info : kOperations)
    known.push_back(info.name);
  fail(where, "T.{} is unknown or not supported{}", name, suggestion(name, known));
}

Value callBuiltin(const Readers& read, std::string_view name, const Arguments& args) {
  if (const std::optional<DataType> type = typeNamed(name))
    return read.intrinsics.construct(*type, args);
  if (const auto builtin = std::ranges::find(kBuiltins, name, &Builtin::name); builtin != kBuiltins.end())
    return builtin->handler(read, name, args);
  if (!OperationReader::namesOperation(name))
    unknownBuiltin(name, args.location);
  return read.operations.callOperation(name, args);
}

} // namespace tirc
