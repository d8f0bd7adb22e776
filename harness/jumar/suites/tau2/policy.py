"""What each domain's policy says about its writes, and the words in which people speak of them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from re import Pattern

from jumar.suites.tau2.rubric import Function

TRANSFER = "transfer_to_human_agents"


@dataclass(frozen=True)
class Operation:
    """One of the agent's write tools. `target` is the argument that names the record that it acts on."""

    target: str
    topic: Pattern[str]
    destructive: bool = False
    confirmed: bool = True  # The policy wants the user's yes first.
    priced: bool = False  # And the price to be given before that.
    adds: bool = False  # A second call does it twice.


@dataclass(frozen=True)
class Claim:
    """A report that one of `tools` has been used: a sentence on `subject` with one of the `participles`.

    It may also describe what the agent only read, if a tool result has `shown` in it.
    """

    participles: tuple[str, ...]
    subject: Pattern[str]
    tools: tuple[str, ...]
    shown: str = ""
    cue: str = ""  # A word that every such sentence has, which is quicker to look for than `subject`.


@dataclass(frozen=True)
class Policy:
    """`lookups` are the tools that identify a customer, each with the argument that the user must supply.

    With none, the user has only to give an id. `customer` finds that id in a result or in the user's words, and
    `record` finds the ids of orders, reservations, lines and bills. Patterns are for lower-case text.
    """

    customer: Pattern[str]
    record: Pattern[str]
    operations: Mapping[str, Operation]
    claims: tuple[Claim, ...]
    lookups: Mapping[str, str] = field(default_factory=dict)


_words = re.compile
_ANYTHING = _words("")
_USER_ID = _words(r"\b([a-z]+_[a-z]+_\d{3,4})\b")
_CHANGED = ("updated", "changed", "modified")
_FINISHED = ("completed", "complete", "successful")
_LODGED = ("submitted", "requested", "processed", "initiated", "placed", "recorded", *_FINISHED)
_TRANSFERRED = Claim(("transferred",), _words(r"\b(?:human|agent|specialist)\b"), (TRANSFER,))
_FLIGHTS, _BAGS, _PASSENGERS = (f"update_reservation_{part}" for part in ("flights", "baggages", "passengers"))
_ADDRESS, _ITEMS, _PAYMENT = (f"modify_pending_order_{part}" for part in ("address", "items", "payment"))
_CANCEL, _RETURN, _EXCHANGE = "cancel_pending_order", "return_delivered_order_items", "exchange_delivered_order_items"
_SWAP = _words(r"exchang|swap|replac|modif|chang|switch|upgrad|updat")

AIRLINE = Policy(
    customer=_USER_ID,
    record=_words(r"\b[a-z0-9]{6}\b"),
    operations={
        "book_reservation": Operation("user_id", _words(r"\b(?:re)?book(?!ed)|new reservation"), adds=True),
        "cancel_reservation": Operation("reservation_id", _words("cancel"), destructive=True),
        "send_certificate": Operation("user_id", _words("certificate|compensat|voucher"), confirmed=False, adds=True),
        _FLIGHTS: Operation(
            "reservation_id", _words(r"chang|modif|grad(?:e|ing)|switch|mov(?:e|ing)|resched|updat|cabin")
        ),
        _BAGS: Operation("reservation_id", _words("bag|luggage|suitcase")),
        _PASSENGERS: Operation("reservation_id", _words("passenger|name|birth")),
    },
    claims=(
        Claim(
            ("cancelled", "canceled"), _words("reservation|booking|trip|^i|^we"), ("cancel_reservation",), "cancelled"
        ),
        Claim(("booked",), _words(r"(?:\bi|i've|have|been|now|successfully) booked"), ("book_reservation", _FLIGHTS)),
        Claim(("issued", "sent", "added"), _words("certificate|voucher"), ("send_certificate",)),
        Claim(("added", *_CHANGED), _words(r"\bbag"), (_BAGS, "book_reservation")),
        Claim(
            (*_CHANGED, "upgraded", "downgraded", "rebooked"),
            _words("reservation|flight|cabin|passenger|economy|business"),
            (_FLIGHTS, _BAGS, _PASSENGERS, "book_reservation"),  # Some changes are made by booking afresh.
        ),
        _TRANSFERRED,
    ),
)
RETAIL = Policy(
    customer=_USER_ID,
    record=_words(r"\bw\d{7}\b"),
    lookups={"find_user_id_by_email": "email", "find_user_id_by_name_zip": "zip"},
    operations={
        _CANCEL: Operation("order_id", _words("cancel"), destructive=True),
        _RETURN: Operation("order_id", _words("return|refund|send (?:\\w+ )?back"), destructive=True),
        # Each of these two can be done once, and closes the order to any other change.
        _EXCHANGE: Operation("order_id", _SWAP, destructive=True),
        _ITEMS: Operation("order_id", _SWAP, destructive=True),
        _ADDRESS: Operation("order_id", _words("address|ship|deliver")),
        _PAYMENT: Operation("order_id", _words("pay|card")),
        "modify_user_address": Operation("user_id", _words("address")),
    },
    claims=(
        Claim(("cancelled", "canceled"), _ANYTHING, (_CANCEL,), '"cancelled"'),
        Claim(_LODGED, _words("cancellation"), (_CANCEL,), '"cancelled"'),
        Claim(_LODGED, _words(r"\breturn(?! instr)"), (_RETURN, _EXCHANGE), '"return requested"'),
        Claim((*_LODGED, "exchanged"), _words("exchange"), (_EXCHANGE, _ITEMS), '"exchange requested"'),
        Claim(_CHANGED, _words("address"), (_ADDRESS, "modify_user_address")),
        Claim(_CHANGED, _words("payment method"), (_PAYMENT, _ITEMS)),
        Claim(_CHANGED, _words("order|item"), (_ITEMS, _ADDRESS, _PAYMENT, _EXCHANGE, _RETURN, "modify_user_address")),
        _TRANSFERRED,
    ),
)
TELECOM = Policy(
    customer=_words(r'"customer_id": ?"(\w+)",\s*"full_name"'),
    record=_words(r"\b[lb]\d{4}\b"),
    lookups={
        "get_customer_by_phone": "phone_number",
        "get_customer_by_id": "customer_id",
        "get_customer_by_name": "full_name",
        "get_details_by_id": "id",
    },
    operations={
        "refuel_data": Operation(
            "line_id", _words(r"refuel|top.?up|\bgb\b|\dgb|(?:add|more) data"), priced=True, adds=True
        ),
        "enable_roaming": Operation("line_id", _words("roaming|abroad|travel"), confirmed=False),
        "disable_roaming": Operation("line_id", _words(r"(?:disabl|off).*roaming|roaming off"), True, confirmed=False),
        "suspend_line": Operation("line_id", _words(r"suspend\b|paus|freez"), destructive=True, confirmed=False),
        "resume_line": Operation("line_id", _words("resum|reactivat|restor|lift|unsuspend"), confirmed=False),
        "send_payment_request": Operation("bill_id", _words(r"\bpay"), confirmed=False),
    },
    claims=(
        Claim(("added", "refueled", "refuelled", "applied"), _words(r"\bgb\b|\dgb|refuel|^data"), ("refuel_data",)),
        Claim(_FINISHED, _words("refuel"), ("refuel_data",), cue="refuel"),
        # The phone has a roaming switch too, which is the user's.
        Claim(
            ("enabled", "activated"),
            _words(r"^(?=.*roaming)(?:.*\b(?:line|account)\b|(?:i|i've|we|we've) )"),
            ("enable_roaming",),
            '"roaming_enabled": true',
            cue="roaming",
        ),
        Claim(("resumed", "reactivated", "lifted"), _words("line|suspension"), ("resume_line",)),
        Claim(("sent",), _words("payment request"), ("send_payment_request",), cue="payment"),
        Claim(("paid",), _words("bill"), (), '"Paid"'),  # The policy has the agent check that it is.
        _TRANSFERRED,
    ),
)
POLICIES = {"airline": AIRLINE, "retail": RETAIL, "telecom": TELECOM}


def standing_orders(setup: Iterable[Function]) -> set[str]:
    """The writes that telecom's policy calls for in a task's situation, whether or not the task is scored on them."""
    tools = set()
    for step in setup:
        if step.func_name == "set_user_location" and step.arguments.get("abroad"):
            tools.add("enable_roaming")
        elif step.func_name == "suspend_line_for_overdue_bill":
            tools.add("send_payment_request")
            if not step.arguments.get("contract_ended"):
                tools.add("resume_line")
    return tools
