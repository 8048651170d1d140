"""Correct code that uses directories, threads or the standard library runs in the sandbox."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from grader.execution.launcher import WorkerLauncher
from grader.execution.protocol import Call
from grader.execution.subprocess_executor import SubprocessExecutor
from tests.support import call_function_body

pytestmark = pytest.mark.usefixtures("sandbox_support")
IMPORT_SOURCE = """
def is_importable(name):
    try:
        __import__(name)
    except ImportError:
        return False
    return True
"""
DIRECTORIES = """
os.makedirs("a/b")
os.mkdir("c")
os.chdir("a")
Path("b/file").write_text("text")
os.rename("b/file", "b/renamed")
shutil.copyfile("b/renamed", "../c/copy")
os.rename("b", "d")
os.chdir("..")
shutil.rmtree("a")
text = Path("c/copy").read_text()
os.remove("c/copy")
os.rmdir("c")
return text == "text" and os.listdir() == []
"""
TEMPORARY_FILES = """
scratch_directory = os.getcwd()
os.chdir("/")
with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as stream:
    with tempfile.NamedTemporaryFile(dir=directory) as named_stream:
        named_stream.write(b"text")
    array = np.memmap(stream, mode="w+", shape=1 << 20)
    array[:] = 1
    array.flush()
    time.sleep(0.05)
return array.all() and directory.startswith(scratch_directory)
"""
SQLITE = """
import sqlite3
with sqlite3.connect("log.db") as connection:
    connection.execute("create table log as select 7")
return sqlite3.connect("log.db").execute("select * from log").fetchall() == [(7,)]
"""
ASYNCIO = """
import asyncio
async def gather_values():
    return await asyncio.gather(asyncio.sleep(0.01, 1), asyncio.to_thread(abs, -2))
return asyncio.run(gather_values()) == [1, 2]
"""
CONCURRENT_BLAS_CALLS = """
from concurrent.futures import ThreadPoolExecutor
barrier, matrix = threading.Barrier(32), np.ones((700, 700))
def multiply_matrices(_):
    barrier.wait()
    return (matrix @ matrix)[0, 0]
with ThreadPoolExecutor(32) as pool:
    return list(pool.map(multiply_matrices, range(32))) == [700] * 32
"""


@pytest.mark.parametrize(
    "body",
    [DIRECTORIES, TEMPORARY_FILES, SQLITE, ASYNCIO, CONCURRENT_BLAS_CALLS],
    ids=["directories", "tempfile", "sqlite3", "asyncio", "threads"],
)
def test_code_runs_to_completion(body):
    outcome = call_function_body(body)
    assert (outcome.problem, outcome.value) == (None, True)


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_sandbox_imports_same_standard_modules_as_unconfined_interpreter(monkeypatch, start_method):
    # Importing antigravity opens a browser.
    names = sorted(sys.stdlib_module_names - {"antigravity"})
    names += ["compression.zstd", "curses.panel", "dbm.sqlite3", "xml.parsers.expat"]
    script = f"{IMPORT_SOURCE}\nprint(__import__('json').dumps([*filter(is_importable, {names})]))"
    output = subprocess.check_output([sys.executable, "-I", "-S", "-Wignore", "-c", script])
    expected_names = json.loads(output.splitlines()[-1])
    assert {"plistlib", "asyncio"} <= set(expected_names)

    monkeypatch.setenv("ATTNLAB_WORKERS", start_method)
    with (
        WorkerLauncher() as launcher,
        closing(SubprocessExecutor(launcher, {"probe": IMPORT_SOURCE.encode()})) as executor,
    ):
        outcomes = {n: executor.execute_call(Call("probe.is_importable", (n,))) for n in names}
    assert {name: outcome.problem for name, outcome in outcomes.items() if outcome.problem} == {}
    assert [name for name in names if outcomes[name].value] == expected_names
