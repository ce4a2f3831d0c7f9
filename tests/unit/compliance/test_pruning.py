from ansible_collections.railcheck.fabric.plugins.module_utils._history.pruning import prune

NOW = "20260301T060000Z-aaaa"
JANUARY = [f"202601{day:02}T060000Z-aaaa" for day in range(1, 21)]


def left_after(folder, names, keep_days):
    for name in [*names, NOW]:
        (folder / name).mkdir(exist_ok=True)
    prune(folder, NOW, keep_days)
    return sorted(path.name for path in folder.iterdir() if path.name != NOW)


def test_runs_past_their_days_go(tmp_path):
    assert left_after(tmp_path, JANUARY, 55) == JANUARY[4:]


def test_the_last_ten_stay_however_old(tmp_path):
    assert left_after(tmp_path, [*JANUARY, "slice-7-20260125T060000Z-aaaa"], 1) == JANUARY[-9:]


def test_zero_keeps_all(tmp_path):
    assert left_after(tmp_path, JANUARY, 0) == JANUARY


def test_only_plain_runs_go(tmp_path):
    for name in (f"{JANUARY[0]}/keep", f"{JANUARY[1]}/discovered"):
        (tmp_path / name).mkdir(parents=True)
    others = ["20260101T060000Z-aaaa.ticket", "last-seen", "repair-20260101T060000Z-aaaa"]
    assert left_after(tmp_path, JANUARY + others, 1) == sorted([*JANUARY[:2], *JANUARY[-9:], *others])
