#include "CodeGen/Spirv/Validate.h"
#include "Harness/Harness.h"

namespace tirc::test {
namespace {

size_t coherentBuffersIn(std::string_view body, bool isNoAlias = true) {
  const Module module = parsed(function(R"(A: T.Buffer((64,), "int32"), B: T.Buffer((64,), "int32"), n: T.int32)",
                                        fmt::format("{}t = T.launch_thread(\"threadIdx.x\", 64)\n{}",
                                                    isNoAlias ? "T.func_attr({\"tir.noalias\": True})\n" : "", body)));
  return occurrences(spirv::disassemble(compile(module, {}).code), " Coherent");
}

} // namespace

TEST_CASE("buffers are coherent only where a barrier must publish a store", "[CodeGen]") {
  const std::string barrier = "T.tvm_storage_sync(\"shared\")\n";
  CHECK(coherentBuffersIn("A[t] = t\n" + barrier + "B[t] = A[63 - t]") == 1);
  CHECK(coherentBuffersIn("A[t] = t\n" + barrier + "A[63 - t] = n") == 1);
  CHECK(coherentBuffersIn("for i in range(n):\n  v = A[63 - t]\n  " + barrier + "  A[t] = v + B[t]\n  " + barrier) ==
        1);
  CHECK(coherentBuffersIn("v = A[63 - t]\n" + barrier + "A[t] = v + B[t]", false) == 0);
  CHECK(coherentBuffersIn("A[t] = t\n" + barrier + "B[t] = B[t] + 1") == 0);
  // A and B may be one tensor.
  CHECK(coherentBuffersIn("A[t] = t\n" + barrier + "B[t] = B[t] + 1", false) == 2);
}

TEST_CASE("beside matrices, every shared array is padded to 16 bytes", "[CodeGen]") {
  const Module module = parsed(
      function(R"(A: T.Buffer((16, 16), "float16"), C: T.Buffer((16, 16), "float32"), D: T.Buffer((32,), "int32"))", R"(
Odd = T.alloc_buffer((13,), "int32", scope="shared")
Left = T.alloc_buffer((16, 16), "float16", scope="wmma.matrix_a")
Right = T.alloc_buffer((16, 16), "float16", scope="wmma.matrix_b")
Sum = T.alloc_buffer((16, 16), "float32", scope="wmma.accumulator")
for t in T.thread_binding(32, thread="threadIdx.x"):
  if t < 13:
    Odd[t] = t
  D[t] = Odd[t % 13]
  T.tvm_fill_fragment(Sum.data, 16, 16, 16, 0, T.float32(0))
  T.tvm_load_matrix_sync(Left.data, 16, 16, 16, 0, T.tvm_access_ptr(T.type_annotation("float16"), A.data, 0, 256, 1), 16, "row_major")
  T.tvm_load_matrix_sync(Right.data, 16, 16, 16, 0, T.tvm_access_ptr(T.type_annotation("float16"), A.data, 0, 256, 1), 16, "row_major")
  T.tvm_mma_sync(Sum.data, 0, Left.data, 0, Right.data, 0, Sum.data, 0)
  T.tvm_store_matrix_sync(Sum.data, 16, 16, 16, 0, T.tvm_access_ptr(T.type_annotation("float32"), C.data, 0, 256, 2), 16, "row_major"))"));
  const auto text = [&](const char* target) { return spirv::disassemble(compile(module, aimedAt(target)).code); };
  CHECK_CONTAINS(text("desktop"), "OpTypeArray %int %uint_13");
  CHECK_CONTAINS(text("desktop,subgroup_size=32,memory_model=true,cooperative_matrix=true,"
                      "matrix_shapes=16x16x16:float16:float32"),
                 spirv::canValidateMatrices() ? "OpTypeArray %int %uint_16" : "OpTypeArray %int %uint_13");
}

} // namespace tirc::test
