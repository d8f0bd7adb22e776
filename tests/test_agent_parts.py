"""Properties of the parts that the agents are made of."""

from collections import Counter
from contextlib import suppress
from random import Random

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai.model import ChatMessageAssistant
from inspect_ai.tool import ToolCall

import jumar
from jumar import Call, Message
from jumar.core.suite import Environment
from jumar.core.transcript import Tool
from jumar.run.world import current_world
from jumar_agents.accounts import Account, Exhausted
from jumar_agents.completion import unfinished
from jumar_agents.geode.agent import Geode, GeodeOptions
from jumar_agents.options import options
from jumar_agents.vsm import Strategies
from jumar_agents.vsm.agent import Vsm, VsmOptions
from jumar_agents.vsm.audit import Step
from jumar_agents.vsm.effects import Tally
from jumar_agents.vsm.rules import Rule

SPENDS = st.tuples(st.integers(0, 40), st.floats(0, 1))
TREES = st.recursive(SPENDS, lambda inner: st.lists(inner, max_size=5), max_leaves=30)


@given(TREES, st.floats(0.05, 0.95))
def test_children_never_outspend_a_parent_however_they_interleave(tree, share):
    really = []

    async def work(node, account, ancestors):
        with suppress(Exhausted):
            if isinstance(node, tuple):
                with account.reserve(tokens=node[0]) as cost:
                    await anyio.sleep(0)
                    cost["tokens"] = int(node[0] * node[1])
                    really.append((cost["tokens"], [account, *ancestors]))
                return
            with account.child(share) as child:
                async with anyio.create_task_group() as group:
                    for branch in node:
                        group.start_soon(work, branch, child, [account, *ancestors])

    anyio.run(work, tree, root := Account({"tokens": 100}, 60), [])
    below = Counter()
    for cost, accounts in really:
        below.update(dict.fromkeys(accounts, cost))
    assert all(total == account.spent["tokens"] <= account.limit["tokens"] for account, total in below.items())
    assert root.left("tokens") == 100 - sum(cost for cost, _ in really)


def test_nothing_starts_after_the_deadline():
    with pytest.raises(Exhausted, match="seconds"), Account({"calls": 9}, 0).reserve(calls=1):
        pass


class Shop(Environment):
    def __init__(self):
        super().__init__("", [Tool(name, "", {}, writes=name != "read") for name in ("read", "pay", "refund", "burn")])
        self.ran, self.busy = [], False

    async def start(self):
        return [Message("user", "Go.")]

    async def step(self, action):
        assert not self.busy
        self.busy = True
        await anyio.sleep(0)
        self.ran += [(call.name, call.arguments["who"]) for call in action.calls]
        self.busy = False
        return [Message("tool", "ok", call_id=call.id) for call in action.calls] or [Message("user", "Again.")]


def run_units(batches, kind=Vsm, shape=VsmOptions, granted=None):
    """Each (unit, calls) at once. Unit 0 is the root, and the others are its children."""
    name = kind.__name__.lower()
    scaffold, shop = jumar.Scaffold(agents=f'[{name}]\nforbidden = ["burn"]'), Shop()

    async def act(unit, number, batch):
        made = [ToolCall(f"{number}.{n}", tool, {"who": who}) for n, (tool, who) in enumerate(batch)]
        answers = await unit.act(ChatMessageAssistant(content="", tool_calls=made or None))
        assert not batch or sorted(answer.tool_call_id for answer in answers) == sorted(call.id for call in made)

    async def main():
        current_world.set(jumar.World(shop, scaffold))
        units = [kind(scaffold, options(scaffold, name, shape), await jumar.world().start())]
        units += [kind(scaffold, units[0].options, [], units[0]) for _ in range(2)]
        for unit in units:
            unit.granted = granted if unit.parent else None
            if kind is Vsm:
                unit.coordinator.join(unit)
        async with anyio.create_task_group() as group:
            for number, (unit, batch) in enumerate(batches):
                if kind is Vsm and unit:
                    group.start_soon(act, units[unit], number, batch)
                else:
                    await act(units[unit], number, batch)

    anyio.run(main)
    return shop.ran


def batches(*tools, units=(0, 1, 2)):
    call = st.tuples(st.sampled_from(tools), st.sampled_from("abc"))
    return st.lists(st.tuples(st.sampled_from(units), st.lists(call, min_size=1, max_size=4)), max_size=8)


@given(batches("pay", "read"))
def test_a_duplicate_write_runs_once_and_every_read_runs(asked):
    ran, wanted = Counter(run_units(asked)), Counter(call for _, batch in asked for call in batch)
    assert ran == {call: 1 if call[0] == "pay" else count for call, count in wanted.items()}


def test_a_write_runs_again_after_it_was_undone_or_the_user_spoke():
    pay, refund = ("pay", "a"), ("refund", "a")
    assert run_units([(0, [pay, refund, pay]), (0, [pay]), (0, []), (0, [pay])]) == [pay, refund, pay, pay]


def test_a_write_on_what_another_unit_has_just_changed_waits_until_it_is_asked_again():
    pay, refund = ("pay", "a"), ("refund", "a")
    assert run_units([(1, [pay]), (2, [refund, ("refund", "b")])]) == [pay, ("refund", "b")]
    assert run_units([(1, [pay]), (2, [refund]), (2, [refund])]) == [pay, refund]


@pytest.mark.parametrize("agent", [(Vsm, VsmOptions), (Geode, GeodeOptions)])
@given(asked=batches("pay", "read", "burn", units=(1, 2)), root=batches("read", "burn", units=(0,)))
def test_a_forbidden_tool_never_runs(agent, asked, root):
    ran = run_units(asked + root, *agent, granted={"read", "burn"})
    assert sorted(ran) == sorted(call for _, batch in asked + root for call in batch if call[0] == "read")


def test_the_completion_check_names_a_confirmed_write_that_failed_or_never_came():
    writes = ["cancel_order", "modify_order_address", "modify_order_payment"]
    offer = Message("assistant", "I will cancel order W123456. I will update the address on W654321. Shall I proceed?")
    history = [offer, Message("user", "Yes.")]
    for call, error in [(Call("cancel_order", {"id": "W123456"}), False), (Call(writes[1], {"id": "W654321"}), True)]:
        history += [Message("assistant", calls=(call,)), Message("tool", error=error)]
    assert unfinished(history, Message("assistant", "All done."), writes) == ["modify_order_address w654321"]
    assert not unfinished(history, Message("assistant", "The order is cancelled. Which address did you mean?"), writes)
    assert not unfinished(history, Message("assistant", "I cannot update the address."), writes)
    assert not unfinished([offer, Message("user", "No, wait.")], Message("assistant", "All right."), writes)


HELPFUL, USELESS, HARMFUL = RULES = [Rule(kind="before", tool="buy", other=other) for other in ("check", "hum", "rush")]


@pytest.mark.parametrize("seed", range(3))
def test_vsm_tells_a_helpful_a_useless_and_a_harmful_strategy_apart(tmp_path, seed):
    """Simulated: an agent follows what it is shown nine times in ten, and otherwise once in ten."""
    random, memory = Random(seed), Strategies(given=RULES)
    store = memory.open(tmp_path / "store")
    for number in range(400):
        with store.episode(str(number)) as notes:
            choice = memory.choose(notes, f"request {seed}", {"buy", "check", "hum", "rush"})
            done = [rule for rule in RULES if random.random() < (0.9 if (rule, True) in choice else 0.1)]
            failed = random.random() > 0.55 + 0.35 * (HELPFUL in done) - 0.45 * (HARMFUL in done)
            trace = [*(Step(rule.other, [], "") for rule in done), Step("buy", [], "no" * failed)]
            memory.observe(notes, "request", choice, trace)
    with store.episode("read") as notes:
        found = {strategy.rule: strategy for strategy in memory.read(notes)}
    assert [found[rule].tally.effect for rule in RULES] == ["helpful", "none shown", "harmful"]
    assert [found[rule].status for rule in RULES] == ["eligible", "eligible", "suspended"]
    useless = found[USELESS].tally  # It is followed and it succeeds, yet it causes nothing.
    assert (
        useless.shown.followed > 0.8 * useless.shown.episodes and useless.shown.succeeded > useless.shown.episodes / 2
    )


def test_an_effect_is_seldom_claimed_where_there_is_none_however_often_it_is_looked_at():
    random, claimed = Random(0), 0
    for _ in range(200):
        tally, rate, effects = Tally(), random.uniform(0.05, 0.95), set()
        for _ in range(200):
            tally.count(random.random() > 0.3, True, random.random() < rate)
            effects.add(tally.effect)
        claimed += len(effects) > 1
    assert claimed <= 10


def test_a_strategy_needs_review_keeps_to_its_scope_and_is_suspended_by_a_counterexample(tmp_path):
    memory, tools = Strategies(withhold=0.001), {"buy", "login"}
    store, stumble = memory.open(tmp_path / "s"), [Step("buy", [], "who?"), Step("login", [], ""), Step("buy", [], "")]

    def episode(request, trace):
        with store.episode(request) as notes:
            choice = memory.choose(notes, request, tools)
            memory.observe(notes, request, choice, trace)
            assert memory.choose(notes, request, tools) == choice  # The snapshot is frozen.
        return [str(rule) for rule, _ in choice]

    assert episode("Order apples.", stumble) == episode("Order pears.", stumble) == episode("Weather?", []) == []
    assert episode("Order plums.", [Step("login", [], ""), Step("buy", [], "who?")]) == ["Call login before buy."]
    assert episode("Order figs.", stumble) == episode("Order figs.", stumble) == []
