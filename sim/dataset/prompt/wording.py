"""The fixed texts of a prompt, and the replies that stand in for a call, by language."""

from typing import NamedTuple

FUNCTION_GEMMA_CUE = "You are a model that can do function calling with the following functions"


class Wording(NamedTuple):
    instructions: str
    request: str
    """What the user says where the model has to fetch the readings itself."""
    replies: dict[str, str]
    """By the reason why no call is made."""


WORDING = {
    "en": Wording(
        "You run a car's driver assistance. Call the actions that the readings require now, and stand down those in "
        "effect that are no longer needed. Do not act on a doubtful reading or repeat a recent call. A reading that "
        "is not given needs no response. If nothing is needed, say so briefly.",
        "Fetch every reading on offer and the status, then act if needed.",
        {
            "quiet": "No action is needed.",
            "near_miss": "No action for now: a reading is close to its limit.",
            "low_confidence": "No action: the reading is too uncertain.",
            "already_handled": "No new action: this has been responded to.",
        },
    ),
    "ko": Wording(
        "당신은 차량의 운전자 보조 시스템입니다. 측정값에 따라 지금 필요한 동작을 호출하고, 작동 중이지만 더 이상 "
        "필요 없는 동작은 해제하세요. 불확실한 측정값에는 대응하지 말고, 최근 호출을 반복하지 마세요. 주어지지 않은 "
        "측정값에는 대응할 필요가 없습니다. 필요한 동작이 없으면 짧게 답하세요.",
        "제공된 모든 측정값과 상태를 조회한 뒤, 필요하면 조치하세요.",
        {
            "quiet": "필요한 조치가 없습니다.",
            "near_miss": "측정값이 기준에 가깝지만 지금은 조치하지 않습니다.",
            "low_confidence": "측정값의 신뢰도가 낮아 조치하지 않습니다.",
            "already_handled": "이미 대응했으므로 추가 조치는 없습니다.",
        },
    ),
}
