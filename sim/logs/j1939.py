"""SAE J1939, the CAN of lorries and buses: a frame's id holds a priority and a sender beside what it is about."""

from typing import Any

LAST_SHORT_ID, SENDER = 0x7FF, 0xFF
ANY_SENDER = (0xFE, 0xFF)
"""What a DBC for all vehicles has in place of a sender's address."""


def is_used_by(message: Any, database: Any) -> bool:
    protocol = database.dbc.attributes.get("ProtocolType")
    return bool(message.protocol == "j1939" or (message.is_extended_frame and protocol and protocol.value == "J1939"))


def carries(frame_id: int, message_id: int) -> bool:
    """Whether a frame has the parameter group and the sender that a DBC's id names, at whatever priority."""
    sender = message_id & SENDER
    is_from_sender = sender in ANY_SENDER or sender == frame_id & SENDER
    return is_from_sender and frame_id > LAST_SHORT_ID and _group(frame_id) == _group(message_id)


def _group(id_: int) -> int:
    """The parameter group's number. Where its middle byte is below 240, the last is a receiver's address instead."""
    group = id_ >> 8 & 0x3FFFF
    return group if group >> 8 & 0xFF >= 240 else group & ~0xFF


def is_reading(signal: Any, raw: int) -> bool:
    """A number whose highest byte is over 250 reports an error, or that there is no such reading."""
    return bool(signal.is_signed or signal.is_float or signal.length % 8 or raw >> signal.length - 8 <= 250)
