import itertools
import json
import os
import subprocess
import sys
import threading

import pytest
from fuzzing import rounds

import countmin
from countmin._kernel.scan.json_objects import ObjectSplitter
from countmin.errors import InputError


def test_values_are_text_as_typed(read):
    values = ['"007"', "1.10", "42", '"42"', "true", "[1.50, 2]", str(2**70), '"\\u5317"', "NaN", '"\\ud83d"', "1E5"]
    text = "".join(f'{{"user": {{"id": {value}}}}}\n' for value in values).encode() + b'{"user.id": "\xff"}'
    once = ["007", "1.10", "true", "[1.50,2]", str(2**70), "北", "NaN", "\udced\udca0\udcbd", "\udcff", "1E5"]
    assert read({"t.jsonl": text}, "user.id", strict=True).counts == {**dict.fromkeys(once, 1), "42": 2}


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ('{"items": [{"sku": "no"}, {"sku": "x"}]}', "items.1.sku"),
        ('{"log.level": "x", "log": {"logger": "no"}}', "log.level"),
        ('{"log": {"level": "no"}, "log.level": "x"}', "log.level"),
        ('{"log": 1, "log.origin": {"file": "x"}}', "log.origin.file"),
        ('{"a": "no", "a": "x"}', "a"),
        ('{"b": {"a": "no"}, "c": "\\"a\\":\\"no\\"", "a": "x"}', "a"),
        ('{"\\u57ce\\u5e02": "x"}', "城市"),
        ('{"1": "x"}', "1"),
        ('{"a": "x"}\n\ufeff{"a": null}', "a"),
    ],
)
def test_paths(read, line, path):
    result = read({"t.jsonl": line}, path)
    assert result.counts == {"x": 1}
    assert not any("malformed" in note for note in result.notes)


@pytest.mark.parametrize(
    "line", ['{"a":"x","b":01}', '{"a":"x","b":[1,]}', '{"a":"x","b":"\\q"}', '{"a":"x"},{"a":"x"}', '{"a":"x","b":{]}']
)
def test_a_fault_outside_the_wanted_value_still_counts(read, line):
    result = read({"t.jsonl": '{"a":"x","b":1}\n' * 2 + line}, "a")
    assert result.counts == {"x": 2}
    assert "1 malformed row, at t.jsonl, line 3" in result.notes[0]


def test_faults_and_their_places(read):
    result = read(
        {"t.jsonl": '{"a": [{"b": "x"}]}\n\n{"a": null}\n{"a": \n[1]\n' + '{"a": [{"b": "y"}]}\n' * 3}, "a.0.b"
    )
    assert result.counts == {"x": 1, "y": 3}
    assert "2 malformed rows, the first at t.jsonl, line 4" in result.notes[0]
    assert "1 row without a key, at t.jsonl, line 3" in result.notes[1]


@pytest.mark.parametrize(
    ("name", "text", "keys", "message"),
    [
        ("t.jsonl", '{"id": 1, "user": {"name": "x"}}', ["name"], r"include id, user\.name"),
        ("t.jsonl", '\n{"id": 1, "user": {"name": "x"}}', [], r"key=: id, user\.name"),
        ("t.json", '[\n  {"id": 1}\n]', [], "key=: id"),
        ("t.jsonl", "{}", [], "no field to choose"),
        ("t.jsonl", '[{"id": 1}]', ["id"], "format='json'"),
        ("t.jsonl", '[{"id": 1}]', [], "format='json'"),
        ("t.json", "{\nid: 1\n}", ["id"], "jq -c"),
        ("t.json", '// export\n[\n  {\n"id": 1}\n]', ["id"], "item 1: .* no comments"),
        ("t.json", '{"id": 1},\n{"id": 1},', ["id"], "remove the comma"),
        ("t.json", '[\n{"id": 1},\n{"id": 1}', ["id"], "truncated"),
        ("t.json", '[\n{"id": 1}\n{"id": 1}]', ["id"], "line 3: a comma, quote or bracket"),
        ("t.json", '[\n{"id": "a},\n{"id": 1}]', ["id"], "line 2: a comma, quote or bracket"),
        ("t.json", '[{"id": 1}]\n{"id": 1}', ["id"], "line 2: .* format='jsonl'"),
        pytest.param("t.json", '[{"id": 1}, {"id": "%s"}]' % ("x" * 2**20), ["id"], "item 2: .* 1 MiB", id="long"),
    ],
)
def test_refusals_name_the_way_out(tmp_path, name, text, keys, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        countmin.TopK().update(countmin.read(tmp_path / name, key=keys))


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_of_many_blocks(read, indent):
    items = [{"httpRequest": {"remoteIp": f"192.0.2.{i % 2}", "note": '],["\\'}} for i in range(30_000)]
    items[20_000] = "text"
    result = read({"t.json": "\ufeff\n " + json.dumps(items, indent=indent)}, "httpRequest.remoteIp")
    assert result.counts == {"192.0.2.0": 14_999, "192.0.2.1": 15_000}
    assert "1 malformed row, at t.json, item 20001" in result.notes[0]


@pytest.mark.parametrize("text", ['\n{"a": 1}\n{"a": 1}\n', '[{"a": 1}][]\n[{"a": 1},]', '[{"a": 1}, {"a": 1}]'])
def test_a_json_file_holds_lines_or_arrays(read, text):
    assert read({"t.json": text, "empty.json": "", "none.json": "[ ]"}, "a", strict=True).counts == {"1": 2}


@pytest.mark.parametrize(("format", "text"), [("json", b' [{"a": "x"}'), ("json", b'{"a": "x"}\n')])
def test_a_row_comes_from_an_open_pipe_at_once(tmp_path, format, text):
    os.mkfifo(path := tmp_path / "pipe")
    seen = threading.Event()
    in_time = []

    def write():
        with open(path, "wb", buffering=0) as pipe:
            for byte in text:
                pipe.write(bytes([byte]))
                seen.wait(0.005)
            in_time.append(seen.wait(10))

    (writer := threading.Thread(target=write)).start()
    parts = countmin.read(path, key="a", format=format).start().reader.parts()
    assert next(parts).read().size == 1
    seen.set()
    writer.join()
    assert in_time == [True]


def test_plain_logs_load_no_library(tmp_path):
    (tmp_path / "t.json").write_text('[{"path": "\\u5317", "b": [1, {"c": null}]}]')
    (tmp_path / "access.log").write_text('::1 - - [17/May/2015:10:05:05 +0200] "GET / HTTP/1.0" 200 8\n')
    script = (
        "import sys, countmin; countmin.TopK().update(countmin.read(sys.argv[1:], key='path'));"
        "sys.exit(', '.join({'msgspec', 'pyarrow'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], check=True)


TAGS = [["tea", "cats"], ["cats", "tea"], ["tea"], ["news"], ["news"]]


def test_a_star_makes_a_row_of_each_item(read):
    objects = [{"tags": tags} for tags in TAGS]
    for files in ({"t.jsonl": "\n".join(map(json.dumps, objects))}, {"t.json": json.dumps(objects)}):
        result = read(files, "tags.*", strict=True)
        assert (result.counts, result.notes) == ({"tea": 3, "cats": 2, "news": 2}, [])


def test_the_columns_of_an_item_stay_together(read):
    carts = [
        {"day": 1, "items": [{"sku": "a", "n": 2}, {"sku": "b", "n": 3}]},
        {"day": 2, "items": [{"sku": "a", "n": 5}]},
    ]
    files = {"t.jsonl": json.dumps({"user": "u", "carts": carts})}
    result = read(files, "user", "carts.*.day", "carts.*.items.*.sku", weight="carts.*.items.*.n", strict=True)
    assert result.counts == {"u\t1\ta": 2, "u\t1\tb": 3, "u\t2\ta": 5}
    with pytest.raises(InputError, match='"a" and "carts" are two lists'):
        read(files, "a.*", "carts.*.day")


def test_lines_without_items_are_reported_with_their_place(read):
    result = read({"t.jsonl": '{"a":[1,1,2]}\n\n{"a":[1\n{"a":[]}\n{"a":"[1]"}\n{"a":[2,null]}\n{"a":{"*":3}}'}, "a.*")
    assert result.counts == {"1": 2, "2": 2, "3": 1}
    assert "1 malformed row, at t.jsonl, line 3" in result.notes[0]
    assert "3 rows without a key, the first at t.jsonl, line 4" in result.notes[1]


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("tags", "write tags.*"),
        ("items.sku", "write items.*.sku"),
        (
            "body.user",
            "is text that holds JSON, and a path does not lead into text; pipe in `jq -c '.body |= fromjson'`",
        ),
    ],
)
def test_a_path_that_meets_a_list_or_text_names_the_cause(read, key, advice):
    files = {"t.jsonl": json.dumps({"tags": ["tea"], "items": [{"sku": 1}], "body": '{"user": 7}'})}
    assert advice in read(files, key).notes[0]
    assert read(files, "items.0.sku").notes == []


def test_a_null_or_an_empty_list_gets_no_advice(read):
    result = read({"t.jsonl": '{"k": 1, "user": null, "items": []}'}, "k", "user.id", "items.*.sku")
    assert (result.counts, result.notes) == ({"1\t\t": 1}, [])


def test_objects_may_follow_one_another_on_any_lines_however_they_arrive():
    values = ["a", "}{", 'quote " {', "back\\", "} {\n", [{"x": 1}, {"y": [{}]}], {"z": {}}]
    for rng in rounds(300):
        objects = [{"k": rng.choice(values), "n": n} for n in range(rng.randint(1, 30))]
        is_plain, line_end, text = rng.random() < 0.5, rng.choice(["\n", "\r\n"]), ""
        for each in objects:
            is_odd = not is_plain and rng.random() < 0.3
            text += json.dumps(each, indent=rng.choice([None, 2, "\t"]) if is_odd else None)
            text += (
                rng.choice(["", " ", "\t  ", "\n\n"])
                if is_odd
                else rng.choice(["\n"] * 9 + ['\n{"k": "cut\n', '\n{"k": [1,\n'])
            )
        data = text.replace("\n", line_end).encode()
        cuts = [0, *sorted(rng.choices(range(len(data)), k=rng.randrange(4))), len(data)]
        splitter = ObjectSplitter()
        lines = b"".join(splitter.split(data[start:end]) for start, end in itertools.pairwise(cuts)) + splitter.rest
        whole = [
            json.loads(line)
            for line in lines.replace(b"\r", b"").splitlines()
            if line.strip() and not line.endswith((b"cut", b"[1,"))
        ]
        assert whole == objects
        assert not is_plain or (lines, splitter.has_changed_lines) == (data, False)


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
def test_objects_that_are_joined_or_indented_are_rows(read, name):
    assert read({name: '{"repo":"a"}{"repo":"a"}{"repo":"b"}'}, "repo", strict=True).counts == {"a": 2, "b": 1}
    assert read({name: '{"repo":"a"}\n{\n  "repo": "b"\n}\n'}, "repo", strict=True).counts == {"a": 1, "b": 1}
    assert read({name: '{"repo":"a"}' * 200_000}, "repo", strict=True).counts == {"a": 200_000}
