"""Keeps the stubs for T, I and R in step with the parser's tables."""

import ast
import pydoc
import re
from pathlib import Path

import pytest

import tirc
from tirc import I, R, T

LIBRARY = Path(__file__).parents[2] / "lib"

# The names that the parser knows only by where they stand, each in its place.
PLACED = """
@I.ir_module
class Module:
    I.module_attrs({"unused": 1})
    I.module_global_infos({"vdevice": [I.vdevice("llvm")]})

    @T.prim_func(private=True)
    def loops(pointer: T.Ptr("float32"), A: T.Buffer((4, 4), "float32"), one: T.constexpr = 1):
        @T.inline
        def first():
            return 0
        @T.macro
        def second():
            return one
        for i, j in T.grid(4, 4):
            with T.sblock("outer"):
                row, step = T.axis.remap("SR", [i, j])
                with T.init():
                    A[row, 0] = 0.0
                with T.block("inner"):
                    A[row, first()] += 1.0
        for i in T.parallel(4):
            for j in T.vectorized(4):
                A[i, j] = second()
        for i in T.serial(2):
            for j in T.unroll(2):
                for k in T.cooperative(2):
                    T.tile_fill(T.tile(A[i, j], 1, 1), 0.0)

    @T.jit
    def fragments(A: T.Buffer((256,), "float16")):
        group = T.int32()
        with T.attr(T.iter_var(group, None, "ThreadIndex", "blockIdx.x"), "thread_extent", 1):
            for thread in T.thread_binding(32, thread="threadIdx.x"):
                F = T.alloc_buffer((256,), "float16", scope="wmma.matrix_a")
                T.tvm_load_matrix_sync(F.data, 16, 16, 16, 0,
                                       T.tvm_access_ptr(T.type_annotation("float16"), A.data, 0, 256, 1), 16, "row_major")

    @R.function
    def main(x: R.Tuple(R.Tensor((4,), "float32")), s: R.Shape(ndim=1), p: R.Prim("int64"), a: R.Object, b: R.Any):
        with R.dataflow():
            y = x[0]
            R.output(y)
        return y
"""


def declared(module):
    """The names in a module's stub, such as "grid" and "axis.remap"."""

    def names_in(body):
        for node in body:
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                yield node.name
            elif isinstance(node, (ast.Assign, ast.AnnAssign)):
                yield (node.targets[0] if isinstance(node, ast.Assign) else node.target).id
            if isinstance(node, ast.ClassDef) and node.name in ("axis", "Range"):
                yield from (f"{node.name}.{name}" for name in names_in(node.body))

    tree = ast.parse(Path(module.__file__ + "i").read_text())
    return {name for name in names_in(tree.body) if not name.rpartition(".")[2].startswith("_")}


def found(path, pattern):
    names = set(re.findall(pattern, (LIBRARY / path).read_text()))
    assert names, f"{path} no longer has the form that this test reads"
    return names


def test_each_name_in_the_tables_of_tir_has_a_stub():
    known = found("Parse/Tir/Readers/Builtins.cpp", r'\{"([\w.]+)", (?:by<|ignore)')
    known |= found("Parse/Tir/Readers/OperationReader.cpp", r'\{"(\w+)", Op::')
    known |= found("Support/Operations.def", r'TIRC_OP\(\w+, "(\w+)", -?\d+, (?!Structure)')
    assert known - declared(T) == set()


def test_each_name_that_graphs_may_call_has_a_stub():
    known = found("Parse/Relax/TranslateGraphCall.cpp", r'\bname == "(\w+)"')
    known |= found("Parse/Relax/TranslateOperators.cpp", r'\bname == "(\w+)"')
    assert known - declared(R) == set()


def is_read(source, refusal):
    try:
        tirc.compile(source, device="reference")
    except tirc.CompileError as error:
        return not re.search(refusal, error.cause)
    return True


@pytest.mark.parametrize(
    "module, template, refusal",
    [
        (T, "@T.prim_func\ndef main():\n    T.{}()", "^T.* is (unknown or )?not supported"),
        (R, "@R.function\ndef main():\n    return R.{}(R.const([1]), R.shape([1]))", "is not legalized"),
        (I, "@T.prim_func\ndef main():\n    I.{}()", ""),
    ],
    ids="TRI",
)
def test_each_stub_is_a_name_that_the_parser_reads(module, template, refusal):
    tirc.compile(PLACED, device="reference")
    placed = set(re.findall(rf"\b{module.__name__[-1]}\.(\w+)", PLACED))
    assert not is_read(template.format("imaginary"), refusal)
    assert [name for name in declared(module) - placed if not is_read(template.format(name), refusal)] == []


@pytest.mark.parametrize("module", [T, I, R], ids="TIR")
def test_each_name_is_completed_and_has_help(module):
    for name in declared(module):
        first, _, second = name.partition(".")
        assert first in dir(module)
        construct = getattr(getattr(module, first), second) if second else getattr(module, first)
        assert construct.__doc__.strip().endswith("."), name


def test_help_shows_the_signature():
    assert "T.grid(*extents" in pydoc.render_doc(T.grid)
    assert "Nested loops" in pydoc.render_doc(T.grid)
