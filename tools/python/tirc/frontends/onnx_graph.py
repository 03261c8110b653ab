"""Takes an ONNX graph through TVM's front end, and keeps every shape known when sizes are symbolic.

`onnx_sizes` evaluates the nodes that compute shapes. Those that take a shape are written here, and TVM converts the rest.
"""

import functools
import math
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax, tirx
from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter

from .elements import (
    Expr,
    broadcast,
    cast,
    compute,
    dtype_of,
    from_start,
    is_constant,
    is_float,
    is_one,
    padded,
    replaced,
    with_shape,
)
from .onnx_sizes import LARGEST, Known, NotKnown, SizeArithmetic, product

_KNOWN_TYPES = ("bool", "int32", "int64", "float32")
_RARE_RESIZE_ATTRIBUTES = ("antialias", "axes", "exclude_outside")
_BROADCASTING = {
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Sum", "Where"),
    *("And", "Or", "Xor", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
}


def import_graph(model: onnx.ModelProto) -> tvm.IRModule:
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 1)
    return _Importer().from_onnx(model.graph, opset)


class _Importer(ONNXGraphImporter):
    """`_nodes` holds each value of the graph as a tensor. One in `_known` is added to it when a tensor is needed."""

    def __init__(self) -> None:
        super().__init__({}, "float32", sanitize=False)
        self._known: dict[str, Known] = {}

    def _construct_nodes(self, graph: onnx.GraphProto) -> None:
        extents = [extent for tensor in self._inputs.values() for extent in tensor.ty.shape.values]
        self._sizes = SizeArithmetic(list({extent for extent in extents if isinstance(extent, tvm.ir.Var)}))
        for node in graph.node:
            try:
                self._construct_node(node)
            except Exception as error:
                raise ValueError(f"at the {node.op_type} that gives '{node.output[0]}': {error}") from error
        for output in graph.output:
            self._tensor(output.name)

    def _construct_node(self, node: onnx.NodeProto) -> None:
        try:
            results = self._convert(node)
        except NotKnown:
            # A branch may use any value.
            for name in list(self._known) if node.op_type == "If" else filter(None, node.input):
                self._tensor(name)
            self._construct_with_tvm(node)
            return
        for name, result in zip(node.output, results if isinstance(results, list) else [results]):
            if isinstance(result, Known):
                self._known[name] = result
            else:
                self._nodes[name] = result if isinstance(result, relax.Var) else self.bb.emit(result)

    def _construct_with_tvm(self, node: onnx.NodeProto) -> None:
        outer = {name: self._nodes[name] for name in node.input if name}
        if node.op_type in _BROADCASTING:
            self._nodes.update(zip(outer, self._agreeing(list(outer.values()))))
        elif node.op_type == "MatMul":
            self._nodes.update(zip(outer, self._agreeing(list(outer.values()), apart=(-1, -2))))
        elif node.op_type == "Concat":
            axis, rank = self._parse_attr(node.attribute)["axis"], outer[node.input[0]].ty.ndim
            self._nodes.update(zip(outer, self._agreeing(list(outer.values()), apart=(axis % rank - rank,))))
        super()._construct_nodes(types.SimpleNamespace(node=[node]))
        self._nodes.update(outer)

    def _convert(self, node: onnx.NodeProto) -> Any:
        if node.domain not in ("", "ai.onnx") or not node.input or node.op_type == "If":
            raise NotKnown
        attributes = self._parse_attr(node.attribute)
        if node.op_type == "Shape":
            extents = self._shape_of(node.input[0])[attributes.get("start") : attributes.get("end")]
            return Known(extents, (len(extents),), "int64")
        try:
            return self._sizes.evaluate(node.op_type, [self._value(name) for name in node.input], attributes)
        except NotKnown:
            converter = _CONVERTERS.get(node.op_type)
            if converter is None:
                raise
        return converter(self, *node.input, **attributes)

    def _value(self, name: str) -> Any:
        """A value as far as it is known. None for an input that is left out."""
        if name and name not in self._known:
            constant = self._nodes[name]
            if not isinstance(constant, tvm.ir.GenericConst) or dtype_of(constant) not in _KNOWN_TYPES:
                raise NotKnown
            if math.prod(constant.value.shape) > LARGEST:
                raise NotKnown
            self._known[name] = Known.of(constant.value.numpy())
        return self._known.get(name)

    def _items(self, name: str) -> list[Expr]:
        if not name:  # An early opset has an attribute for it.
            raise NotKnown
        return [cast(item, "int64") for item in self._value(name).items]

    def _tensor(self, name: str) -> relax.Expr:
        if name not in self._nodes:
            known = self._known[name]
            if known.is_constant:
                self._nodes[name] = relax.const(known.numbers(), known.dtype)
            else:
                vector = compute(self.bb, "sizes", [len(known.items)], known.dtype, _item_at, known.items)
                self._nodes[name] = self.bb.emit(relax.op.reshape(vector, relax.ShapeExpr(known.shape)))
        return self._nodes[name]

    def _shape_of(self, name: str) -> list[Expr]:
        if name in self._known:
            return [cast(extent, "int64") for extent in self._known[name].shape]
        shape = getattr(self._nodes[name].ty, "shape", None)
        if not isinstance(shape, relax.ShapeExpr):
            raise NotKnown
        return list(shape.values)

    def _agreeing(self, tensors: Sequence[relax.Expr], apart: Sequence[int] = ()) -> list[relax.Expr]:
        """Extents that must be equal, such as `n` and `min(n, 512)`, become the same, and each call checks that.

        Axes count from the end. Those in `apart` are left as they are.
        """
        if not all(isinstance(getattr(tensor.ty, "shape", None), relax.ShapeExpr) for tensor in tensors):
            return list(tensors)
        shapes = [list(tensor.ty.shape.values) for tensor in tensors]
        changed = set()
        for axis in set(range(-max(map(len, shapes)), 0)) - set(apart):
            owners = [i for i, shape in enumerate(shapes) if len(shape) >= -axis and not is_one(shape[axis])]
            simplest = min((shapes[i][axis] for i in owners), key=_complexity, default=None)
            for i in owners:
                if not isinstance(shapes[i][axis], tirx.IntImm) and not self._sizes.is_equal(shapes[i][axis], simplest):
                    shapes[i][axis] = simplest
                    changed.add(i)
        return [with_shape(self.bb, tensor, shapes[i]) if i in changed else tensor for i, tensor in enumerate(tensors)]

    def _made_of(self, name: str, shape: Sequence[Expr], element: Any, data: str, *operands: Any) -> relax.Expr:
        tensor = self._tensor(data)
        extents = [self._sizes.simplified(extent) for extent in shape]
        return compute(self.bb, name, extents, dtype_of(tensor), element, tensor, *operands)

    # The operators. Each takes the names of its inputs, and then its attributes.

    def _reshape(self, data: str, shape: str = "", allowzero: int = 0, **_: Any) -> relax.Expr:
        old = self._shape_of(data)
        new = self._items(shape)
        if not allowzero:
            new = [old[i] if is_constant(extent, 0) else extent for i, extent in enumerate(new)]
        given = [extent for extent in new if not is_constant(extent, -1)]
        new = [self._sizes.quotient(old, given) if is_constant(extent, -1) else extent for extent in new]
        tensor = self._tensor(data)
        if not self._sizes.has_same_product(old, new):
            # TVM's reshape checks nothing, and a model may hold a size that was fixed by mistake.
            flat = self.bb.emit(relax.op.reshape(tensor, relax.ShapeExpr([product(old)])))
            tensor = with_shape(self.bb, flat, [product(new)])
        return relax.op.reshape(tensor, relax.ShapeExpr(new))

    def _expand(self, data: str, shape: str) -> relax.Expr:
        old, new = self._shape_of(data), self._items(shape)
        rank = max(len(old), len(new))
        old, new = ([cast(1, "int64")] * (rank - len(extents)) + extents for extents in (old, new))
        # A symbolic extent may turn out to be 1.
        extents = [
            b if is_one(a) else a if is_one(b) else tirx.Select(tirx.EQ(a, cast(1, "int64")), b, a)
            for a, b in zip(old, new)
        ]
        extents = [a if self._sizes.is_equal(a, b) else extent for a, b, extent in zip(old, new, extents)]
        stretched = [not is_one(a) and not self._sizes.is_equal(a, extent) for a, extent in zip(old, extents)]

        def element(at: list[Expr], x: Any) -> Expr:
            own = [None] * (rank - x.ndim) + list(x.shape)
            return broadcast([tirx.min(i, extent - 1) if may else i for i, extent, may in zip(at, own, stretched)], x)

        return self._made_of("expand", extents, element, data)

    def _constant_of_shape(self, shape: str, value: onnx.TensorProto | None = None) -> relax.Expr:
        fill = np.float32(0) if value is None else onnx.numpy_helper.to_array(value)
        return compute(self.bb, "full", self._items(shape), fill.dtype.name, lambda at: fill.item())

    def _range(self, *bounds: str) -> relax.Expr:
        start, limit, step = (self._value(name).items[0] for name in bounds)
        count = tirx.ceil((limit - start) / step) if is_float(step) else -((start - limit) // step)
        extent = self._sizes.simplified(tirx.max(cast(count, "int64"), 0))
        dtype = self._value(bounds[0]).dtype
        return compute(self.bb, "range", [extent], dtype, lambda at, a, d: a + cast(at[0], dtype) * d, start, step)

    def _slice(self, data: str, starts: str = "", ends: str = "", axes: str = "", steps: str = "", /, **_: Any) -> Any:
        shape, begins = self._shape_of(data), self._items(starts)
        offsets, strides = [cast(0, "int64")] * len(shape), [1] * len(shape)
        along = self._value(axes).numbers().tolist() if axes else range(len(begins))
        by = self._value(steps).numbers().tolist() if steps else [1] * len(begins)
        for axis, begin, end, step in zip(along, begins, self._items(ends), by):
            # Going backwards, a slice starts at an element, and may end before the first.
            last = shape[axis] - (step < 0)
            offsets[axis] = self._sizes.simplified(_clamped(begin, shape[axis], 0, last))
            end = _clamped(end, shape[axis], -(step < 0), last)
            distance = self._sizes.simplified(end - offsets[axis] if step > 0 else offsets[axis] - end)
            shape[axis], strides[axis] = (tirx.max(distance, 0) + (abs(step) - 1)) // abs(step), step

        def element(at: list[Expr], x: Any, own_offsets: Sequence[Expr]) -> Expr:
            return x(*[offset + i * stride for i, offset, stride in zip(at, own_offsets, strides)])

        return self._made_of("slice", shape, element, data, offsets)

    def _split(self, data: str, sizes: str = "", axis: int = 0, **_: Any) -> list[relax.Expr]:
        def element(at: list[Expr], x: Any, offset: Expr) -> Expr:
            return x(*replaced(at, axis, at[axis] + offset))

        parts, start = [], cast(0, "int64")
        for size in self._items(sizes):
            parts.append(self._made_of("split", replaced(self._shape_of(data), axis, size), element, data, start))
            start = self._sizes.simplified(start + size)
        return parts

    def _resize(self, data: str, roi: str = "", scales: str = "", sizes: str = "", **attributes: Any) -> relax.Expr:
        """TVM's converter takes only fixed sizes."""
        extents = self._items(sizes)
        if self._value(sizes).is_constant or len(extents) != 4 or any(map(attributes.get, _RARE_RESIZE_ATTRIBUTES)):
            raise NotKnown
        if attributes.get("keep_aspect_ratio_policy", b"stretch") != b"stretch" or roi and self._items(roi):
            raise NotKnown
        method = attributes.get("mode", b"nearest").decode()
        return relax.op.image.resize2d(
            self._tensor(data),
            relax.ShapeExpr(extents[2:]),
            method="nearest_neighbor" if method == "nearest" else method,
            coordinate_transformation_mode=attributes.get("coordinate_transformation_mode", b"half_pixel").decode(),
            rounding_method=attributes.get("nearest_mode", b"round_prefer_floor").decode(),
            cubic_alpha=attributes.get("cubic_coeff_a", -0.75),
        )

    def _gather(self, data: str, indices: str, axis: int = 0) -> relax.Expr:
        shape, picks = self._shape_of(data), self._shape_of(indices)
        first = axis % len(shape)
        last = first + len(picks)

        def element(at: list[Expr], x: Any, index: Any) -> Expr:
            return x(*at[:first], from_start(broadcast(at[first:last], index), x.shape[first]), *at[last:])

        index = self._tensor(indices)
        if not picks and isinstance(index, tvm.ir.GenericConst):
            index = int(index.value.numpy())
        return self._made_of("gather", [*shape[:first], *picks, *shape[first + 1 :]], element, data, index)

    def _tile(self, data: str, repeats: str) -> relax.Expr:
        shape = [extent * count for extent, count in zip(self._shape_of(data), self._items(repeats), strict=True)]
        return self._made_of("tile", shape, lambda at, x: x(*[i % extent for i, extent in zip(at, x.shape)]), data)

    def _pad(
        self, data: str, pads: str = "", value: str = "", axes: str = "", /, mode: bytes = b"constant", **_: Any
    ) -> Any:
        if mode != b"constant" or axes:
            raise NotKnown
        shape, widths = self._shape_of(data), self._items(pads)
        before, after = widths[: len(shape)], widths[len(shape) :]
        fill = self._value(value).items[0] if value else 0
        return self._made_of("pad", [a + b + c for a, b, c in zip(before, shape, after)], padded, data, before, fill)


_CONVERTERS: dict[str, Any] = {
    "ConstantOfShape": _Importer._constant_of_shape,
    "Expand": _Importer._expand,
    "Gather": _Importer._gather,
    "Pad": _Importer._pad,
    "Range": _Importer._range,
    "Reshape": _Importer._reshape,
    "Resize": _Importer._resize,
    "Slice": _Importer._slice,
    "Split": _Importer._split,
    "Tile": _Importer._tile,
}


def _complexity(extent: Expr) -> int:
    return 0 if isinstance(extent, tirx.IntImm) else 1 if isinstance(extent, tvm.ir.Var) else 1 + len(str(extent))


def _item_at(at: list[Expr], items: Sequence[Expr]) -> Expr:
    return functools.reduce(
        lambda rest, i: tirx.Select(at[0] <= i, items[i], rest), reversed(range(len(items) - 1)), items[-1]
    )


def _clamped(bound: Expr, extent: Expr, lowest: int, highest: Expr) -> Expr:
    """One end of a slice. Exporters write "to the end" as a huge number, to which nothing can be added."""
    if isinstance(bound, tirx.IntImm) and abs(bound.value) >= 2**31 - 1:
        return highest if bound.value > 0 else cast(lowest, "int64")
    return tirx.min(tirx.max(from_start(bound, extent), lowest), highest)
