"""Which of a rollout's contacts are worth telling."""

from collections.abc import Collection, Sequence

from engine.physics.records import Contact

MOST_LATER = 8
_BOUNCE_STEPS = 60
_SOFT = 0.5


def telling(contacts: Sequence[Contact], goal: Collection[str]) -> list[Contact]:
    """In time order, each pair's first meeting and the later hits that matter most: the goal
    pair's, then those of either of the two, then the hardest. A bounce is no new hit."""
    first, later = [], []
    last: dict[tuple[str, str], Contact] = {}
    for contact in contacts:
        before = last.get(contact.between)
        if before is None:
            first.append(contact)
        elif contact.speed < _SOFT:
            continue
        elif contact.step - before.step > _BOUNCE_STEPS or contact.speed > 1.5 * before.speed:
            later.append(contact)
        last[contact.between] = contact
    later.sort(key=lambda each: (sum(name in goal for name in each.between), each.speed))
    return sorted(first + later[-MOST_LATER:])
