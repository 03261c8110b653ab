import os
import subprocess
import sys
import textwrap

import pytest

import tirc


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIRC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["cpu", "vulkan"])
def device(request):
    return tirc.Device(request.param)


@pytest.fixture(params=["cpu", "vulkan", "reference"])
def any_device(request):
    return tirc.Device(request.param)


@pytest.fixture
def python(tmp_path):
    """Starts a script in a new interpreter."""
    started = []

    def start(script, **environment):
        path = tmp_path / f"script{len(started)}.py"
        path.write_text(textwrap.dedent(script))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, path], env={**os.environ, **environment}, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
