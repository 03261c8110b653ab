"""Reads the stubs of `T`, `I` and `R`, so that `help` and `dir` know what an editor knows."""

import ast
import functools
from collections.abc import Sequence
from pathlib import Path


@functools.cache
def help_texts(dialect: str) -> dict[str, str]:
    """By the names as they are written, such as "T.axis.remap"."""
    return _texts_in(ast.parse((Path(__file__).parent / f"{dialect}.pyi").read_text(encoding="utf-8")).body, dialect)


def names_in(dialect: str) -> list[str]:
    names = (name.removeprefix(f"{dialect}.") for name in help_texts(dialect))
    return [name for name in names if "." not in name and not name.startswith("_")]


def _texts_in(body: Sequence[ast.stmt], scope: str) -> dict[str, str]:
    texts = {}
    for node, following in zip(body, [*body[1:], None]):
        match node, following:
            case ast.FunctionDef(name=name), _:
                texts[f"{scope}.{name}"] = f"{scope}.{name}({ast.unparse(node.args)})\n\n{ast.get_docstring(node)}"
            case ast.ClassDef(name=name), _:
                texts[f"{scope}.{name}"] = ast.get_docstring(node) or ""
                texts.update(_texts_in(node.body, f"{scope}.{name}"))
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name(id=original)), _:
                texts[f"{scope}.{name}"] = texts[f"{scope}.{original}"]
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                texts[f"{scope}.{name}"] = text
    return texts
