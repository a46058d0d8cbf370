"""As in a container: the package and the home folder cannot be written to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sim
from sim.runtime.compiler import kernel
from tests.conftest import require


@pytest.mark.slow
def test_a_run_and_its_picture_need_no_cache_and_leave_none(tmp_path):
    require(shutil.which("unshare"), "needs Linux's unshare")
    home, temporary, root = tmp_path / "home", tmp_path / "tmp", Path(sim.__file__).parents[1]
    home.mkdir()
    temporary.mkdir()
    read_only = 'for it in "$HOME" "$PYTHONPATH/sim"; do mount --bind -o ro "$it" "$it" || exit; done; exec "$@"'
    contained = ["unshare", "--map-root-user", "--mount", "sh", "-c", read_only, "sh"]
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(temporary), "PYTHONPATH": str(root)}
    require(subprocess.run([*contained, "true"], env=env).returncode == 0, "may not mount a file system of its own")

    run = [*contained, sys.executable, "-m", "sim", "run", "sudden_braking", "--out", "rec"]
    result = subprocess.run(run, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (result.returncode, "NUMBA_CACHE_DIR" in result.stderr) == (0, True), result.stderr
    assert sim.load(tmp_path / "rec").row_count("truth") == 601
    assert (tmp_path / "rec" / "timeline.png").stat().st_size > 10_000
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(("mode", "owner", "used"), [(0o755, None, True), (0o777, None, False), (0o755, 4321, False)])
def test_a_cache_that_another_user_could_write_to_is_not_used(tmp_path, monkeypatch, mode, owner, used):
    require(os.name == "posix", "needs POSIX permissions")
    if owner and os.geteuid():
        pytest.skip("only root can give a folder away")
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def compile_anew():
        def double(number):
            return 2 * number

        assert kernel(double, "a test's kernel", 0)(21) == 42

    compile_anew()
    (cache,) = tmp_path.iterdir()
    for file in cache.iterdir():
        file.unlink()
    cache.chmod(mode)
    os.chown(cache, owner or -1, -1)
    compile_anew()
    assert any(cache.iterdir()) == used
