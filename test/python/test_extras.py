"""What a model gets when the extra that it needs is not installed."""

import sys

import pytest

import tirc
from tirc.frontends import export


@pytest.fixture(autouse=True)
def without_tvm(monkeypatch):
    monkeypatch.setitem(sys.modules, "tvm", None)


@pytest.mark.parametrize("name, extra", [("model.onnx", "onnx"), ("model.pt2", "torch")])
def test_the_message_names_the_extra(name, extra, capsys):
    with pytest.raises(ModuleNotFoundError, match=rf"pip install 'tirc\[{extra}\]'"):
        tirc.compile(name)
    assert export.main([name]) == 1
    assert f"tirc[{extra}]" in capsys.readouterr().err


def test_an_object_of_no_framework():
    with pytest.raises(TypeError, match="cannot compile an object of type dict"):
        tirc.compile({})
