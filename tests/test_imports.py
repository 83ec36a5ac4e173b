"""Imports and the interpreter's shutdown, as frames and in the report."""

from pathlib import Path

from harness import folded, write_script


def test_imports_and_shutdown_have_frames_of_their_own(each_python):
    Path("shop").mkdir()
    write_script("import shop.prices", "shop/__init__.py")
    spin = """
        import time
        def spin(clock=time.thread_time):
            end = clock() + 0.1
            while clock() < end:
                pass
        spin()
        class Last:
            def __del__(self, spin=spin):
                spin()
        """
    write_script(spin, "shop/prices.py")
    each_python.record(write_script("import shop\nlast = shop.prices.Last()"))
    stacks = {tuple(frame.split(" (")[0] for frame in frames) for frames, _ in folded("out.vmprof")}
    assert {names[: names.index("spin")] for names in stacks if "spin" in names} in [
        {
            ("<module>", "[import shop]", "<module>", "[import shop.prices]", "<module>"),
            ("[interpreter shutdown]", *collecting, "Last.__del__"),
        }
        for collecting in ((), ("[garbage collection]",))
    ]
    assert not [names for names in stacks if "_call_with_frames_removed" in names[1:]]
