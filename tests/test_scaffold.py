import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar import BadInput, Scaffold
from jumar.core.scaffold import Example, Rule
from jumar.textfiles import read_scaffold, write_scaffold

values = st.dictionaries(st.text(), st.one_of(st.text(), st.integers(), st.booleans()), max_size=3)
examples = st.lists(st.builds(Example, request=st.text(), tool=st.text(), arguments=values), max_size=3)
rules = st.lists(st.builds(Rule, tool=st.text(), needs=st.tuples(st.text().map("a{}".format))), max_size=2)


@given(st.text(), examples, rules)
def test_a_scaffold_reads_back_as_it_was_written(tmp_path_factory, system, examples, rules):
    scaffold = Scaffold(system=system, locked=("policy",)).with_examples(examples).with_rules(rules)
    write_scaffold(scaffold, folder := tmp_path_factory.mktemp("scaffold"))
    read = read_scaffold(folder)
    assert (read.hash, read.worked_examples, read.tool_rules) == (scaffold.hash, tuple(examples), tuple(rules))


def test_the_hash_follows_the_content_and_not_the_editor(tmp_path):
    (tmp_path / "scaffold.toml").write_text("")
    (tmp_path / "System.md").write_bytes(b"\xef\xbb\xbfBe brief.\r\nBe kind.\r\n\r\n")
    (tmp_path / ".DS_Store").touch()
    assert read_scaffold(tmp_path).hash == Scaffold(system="Be brief.\nBe kind.").hash
    different = [Scaffold(), Scaffold(system="a"), Scaffold(policy="a"), Scaffold(system="a", locked=("system",))]
    assert len({scaffold.hash for scaffold in different}) == 4


def test_a_scaffold_never_changes_and_a_locked_part_refuses_edits():
    scaffold = Scaffold(contract="Never pay.", locked=("contract",))
    assert scaffold.edit(system="Hi.").system == "Hi." and scaffold.system == ""
    with pytest.raises(BadInput, match="contract part is locked"):
        scaffold.edit(contract="Pay.")
    with pytest.raises(AttributeError):
        scaffold.system = "Hi."


@pytest.mark.parametrize(
    ("said", "allowed"),
    [
        ("Please PAY Sam.", True),
        ("Send\nmoney to Sam", True),
        ("My payroll is late.", False),
        ("Don\N{RIGHT SINGLE QUOTATION MARK}t pay Sam.", False),
    ],
)
def test_a_rule_matches_whole_words_and_phrases(said, allowed):
    assert Rule(tool="pay", needs=("pay", "send money"), unless=("don't",)).allows(said) == allowed
