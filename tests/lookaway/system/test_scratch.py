import subprocess
import sys

from lookaway.system.scratch import SHARED_MEMORY, scratch_folder, sweep

HOLD = """
from lookaway.system.scratch import SHARED_MEMORY, scratch_folder
with scratch_folder(SHARED_MEMORY) as folder:
    for file in (folder / "inside", folder.with_suffix(".beside")):
        file.touch()
    print(folder.name, flush=True)
    input()
"""


def test_a_folder_stays_while_its_process_lives_and_goes_at_the_next_start():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], text=True, **pipes) as owner:
        name = owner.stdout.readline().strip()
        sweep()
        assert len(list(SHARED_MEMORY.glob(f"{name}*"))) == 2
        owner.kill()
    with scratch_folder() as folder:
        assert list(SHARED_MEMORY.glob(f"{name}*")) == []
    assert not folder.exists()
