"""Drops the boxes whose names call them boilerplate, unless what they hold says otherwise."""

from crawlfleet.web.content.names import Part
from crawlfleet.web.content.outline import Box

# Wrappers have names such as `sidebar-layout`. A box with this share of the page is one, and a box
# with the page's title or main element needs less.
WRAPPER_SHARE = 0.45
LANDMARK_SHARE = 0.15
# In those shares, text of any kind counts this much beside prose.
SIZE_WEIGHT = 0.3
# A doubtful or hidden box is kept if it has this much prose, and is mostly that.
DOUBTFUL_PROSE = 75
DOUBTFUL_PROSE_SHARE = 0.6
HIDDEN_PROSE = 100
HIDDEN_PROSE_SHARE = 0.5
# A doubtful box with this much text of any kind is kept too.
DOUBTFUL_SIZE = 1500
# Comments are the content of a page on which all else has less than this share of the prose.
THREAD_SHARE = 0.12
THREAD_PROSE = 600


def drop_boilerplate(scope: Box, is_thread: bool) -> None:
    content = Part.CONTENT
    named = [box for box in scope.kept()[1:] if box.part > content]
    scope.drop([box for box in named if _is_frame(box, scope)])
    scope.drop([box for box in named if _is_boilerplate(box, scope)])
    if not is_thread:
        _drop_comments(scope, [b for b in named if b.part == Part.COMMENTS and not b.is_landmark])


def _drop_comments(scope: Box, comments: list[Box]) -> None:
    if not comments:
        return
    with_comments = scope.prose
    for dropped in (True, False):
        for box in comments:
            box.dropped = dropped
        scope.measure()
        if scope.prose >= min(THREAD_SHARE * with_comments, THREAD_PROSE):
            return


def _is_frame(box: Box, scope: Box) -> bool:
    return box.part == Part.FRAME and not (box.is_landmark and _share(box, scope) > LANDMARK_SHARE)


def _is_boilerplate(box: Box, scope: Box) -> bool:
    if box.part in (Part.COMMENTS, Part.FRAME):
        return False
    if _share(box, scope) > (LANDMARK_SHARE if box.is_landmark else WRAPPER_SHARE):
        return False
    if box.code and box.prose > 0.5 * box.size:
        return False
    if box.part == Part.DOUBTFUL:
        if box.is_landmark or box.tables or box.size > DOUBTFUL_SIZE:
            return False
        return box.prose < max(DOUBTFUL_PROSE, DOUBTFUL_PROSE_SHARE * box.size)
    if box.part == Part.HIDDEN:
        # Closed tabs and answers are hidden until a reader asks for them.
        return not box.tables and box.prose < max(HIDDEN_PROSE, HIDDEN_PROSE_SHARE * box.size)
    return True


def _share(box: Box, scope: Box) -> float:
    return (box.prose + SIZE_WEIGHT * box.size) / (scope.prose + SIZE_WEIGHT * scope.size or 1)
