"""The tools that change something that a user would care about. Logins, locks and brakes only prepare for them."""

import re
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Write:
    """`asks` matches a request for it, and `done` lists the participles that report it.

    One that `adds` does its work again at each call. `makes` and `destroys` name the argument that says what.
    """

    asks: str
    done: str
    adds: bool = False
    makes: str = ""
    destroys: str = ""

    @cached_property
    def topic(self) -> re.Pattern[str]:
        return re.compile(rf"\b(?:{self.asks})")


_CREATE = "creat|make|new|draft|generat|set up|writ|sav|stor|record|put|jot"
_COPY = "cop(?:y|i)|duplicat|back ?up|clone|replica"
_MOVE = "mov|renam|transfer|relocat|archiv|shift"
_DELETE = "delet|remov|eras|clear|clean|rid of|discard|retract"
_CANCEL = "cancel|revok|withdraw|retract|revers|call off"
WRITES = {
    "touch": Write(f"{_CREATE}|file", "created", makes="file_name"),
    "mkdir": Write(f"{_CREATE}|folder|director", "created", makes="dir_name"),
    "echo": Write(f"{_CREATE}|add|append|insert|fill|populat", "written wrote saved added", destroys="file_name"),
    "cp": Write(f"{_COPY}|{_MOVE}", "copied duplicated", makes="destination"),
    "mv": Write(f"{_MOVE}|{_COPY}|name", "moved renamed"),
    "rm": Write(f"{_DELETE}|{_MOVE}", "deleted removed", destroys="file_name"),
    "rmdir": Write(_DELETE, "deleted removed", destroys="dir_name"),
    "send_message": Write("messag|send|notif|inform|tell|relay|note", "sent", adds=True, makes="receiver_id"),
    "delete_message": Write(_DELETE, "deleted removed", destroys="receiver_id"),
    "add_contact": Write("contact|add|messag|send", "added"),
    "post_tweet": Write("tweet|post|twitter|shar", "posted tweeted", adds=True),
    "retweet": Write("retweet|amplif|shar", "retweeted"),
    "comment": Write("comment|repl|mention|tag", "commented posted added", adds=True),
    "mention": Write("mention|tag", "mentioned added"),
    "follow_user": Write("follow", "followed"),
    "unfollow_user": Write("unfollow|stop following", "unfollowed", destroys="username_to_unfollow"),
    "create_ticket": Write("ticket|complain", "created opened filed submitted", adds=True),
    "edit_ticket": Write("ticket|priority", "updated changed"),
    "resolve_ticket": Write("resol", "resolved"),
    "close_ticket": Write("clos|cancel", "closed", destroys="ticket_id"),
    "place_order": Write("buy|sell|purchas|order|acquir|invest", "placed bought sold purchased", adds=True),
    "cancel_order": Write(_CANCEL, "cancelled canceled", destroys="order_id"),
    "fund_account": Write("fund|deposit|top up|infus|inject", "funded deposited", adds=True),
    "withdraw_funds": Write("withdraw", "withdrawn withdrew", adds=True),
    "add_to_watchlist": Write("watch|track|monitor", "added", makes="stock"),
    "remove_stock_from_watchlist": Write(f"{_DELETE}|drop|off", "removed", destroys="symbol"),
    "book_flight": Write("book|reserv|flight", "booked reserved", adds=True),
    "cancel_booking": Write(_CANCEL, "cancelled canceled", destroys="booking_id"),
    "purchase_insurance": Write("insur|protection", "purchased bought", adds=True),
    "register_credit_card": Write("regist|add|link|new card", "registered added"),
    "set_budget_limit": Write("budget|limit", "set"),
    "fillFuelTank": Write("fill|refill|fuel|refuel|gas|top", "filled refuelled refueled added"),
    "startEngine": Write("start|engine|ignit", "started"),
    "setCruiseControl": Write("cruise", "set activated"),
    "set_navigation": Write("navigat|gps|direct|route|guid", "set"),
    "adjustClimateControl": Write("climate|temperature|fan", "set adjusted"),
    "setHeadlights": Write("headlight|light", "turned switched"),
}
_READS = re.compile(
    r"get|list|view|search|display|check|estimate|retrieve|(?:ls|cat|pwd|find|grep|diff|du|wc|tail|sort)$"
)


def writes(tool: str) -> bool | None:
    """None for the rest, such as `cd`, which changes what a later call means."""
    return True if tool in WRITES else False if _READS.match(tool) else None
