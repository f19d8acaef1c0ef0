"""Every column name that is recognised without an option, in the spelling of `plain`."""

import re

from rankprior.io.names import vocabulary


def _joined(before: frozenset[str], after: str) -> frozenset[str]:
    return frozenset(a + b for a in before for b in after.split())


def _counted(words: str) -> frozenset[str]:
    """Return words as they name a count: `likes`, `n_likes`, `like_count`, `total_likes`."""
    before = ("", "n", "no", "num", "numof", "numberof", "total", "votes")
    after = ("", "s", "count", "scount", "votes", "reviews", "ratings", "total")
    return frozenset(a + word + b for word in words.split() for a in before for b in after)


# Who rates, and what is rated.
_PANELLISTS = vocabulary("worker rater annotator judge grader")
PANELLIST_NAMES = _PANELLISTS | _joined(_PANELLISTS, "id")
_USERS = vocabulary("user reviewer customer person voter student")
_RATERS = _PANELLISTS | _USERS | {"participant"}
_VISITORS = vocabulary(
    "guest member respondent client buyer shopper visitor patient passenger rider diner account "
    "reader viewer listener subscriber learner"
)
USER_NAMES = (
    _RATERS | _joined(_RATERS, "id") | vocabulary("username reviewername subject subjectid")
)
# Whose repeats count once. A panellist's are meant, and two reviewers may share a name.
ACCOUNT_TIERS = (_joined(_USERS | _VISITORS, "id"), _USERS | {"username"})
PERSON_NAMES = USER_NAMES | _VISITORS | _joined(_RATERS | _VISITORS, "id name")
ANONYMOUS = (
    *"anonymous anon guest unknown none null na n/a -1 [deleted] deleted".split(),
    *("", "a google user", "amazon customer"),
)
EVENT_NAMES = _joined(
    vocabulary(
        "review rating row order booking reservation transaction purchase session visit trip ride "
        "ticket response comment feedback event invoice"
    ),
    "id",
)
THINGS = vocabulary(
    "product movie film book app game business restaurant hotel place listing post article video "
    "song track album anime show recipe course plugin task object"
)
ITEM_TIERS = (
    vocabulary("item itemid"),
    _joined(THINGS, "id") | vocabulary("asin sku isbn tconst imdbid slug"),
    vocabulary("id"),
    THINGS,
    vocabulary("itemname name title") | _joined(THINGS, "name title"),
)
TIME_NAMES = vocabulary(
    "time timestamp date datetime ts createdat created ratedat reviewdate reviewtime "
    "unixreviewtime submittedat submittime"
)
PER_RATING_NAMES = (
    USER_NAMES | TIME_NAMES | vocabulary("id reviewid ratingid review reviewtext comment email ip")
)

# Ratings, and what sums them up.
_RATINGS = vocabulary(
    "rating ratings stars star starrating score vote voted votedup liked like recommended thumb "
    "thumbs overall grade userrating reviewscore reviewrating ratingvalue response answer"
)
RATING_TIERS = (_RATINGS, _joined(THINGS | vocabulary("item overall customer"), "rating"))
MEAN_NAMES = frozenset(
    name
    for mean in ("mean", "average", "avg", "ave", "rawmean", "aggregate")
    for of in ("", "rating", "score", "stars", "star", "vote", "review", "userrating")
    for name in (mean + of, of + mean)
)
_COUNTED = "vote rating review rater voter"
TOTAL_NAMES = vocabulary("n count total freq frequency usersrated") | (
    _counted(_COUNTED) - vocabulary(_COUNTED)
)
# The first always mean that a row counts many times. The second do if no rating is listed twice.
FREQUENCY_TIERS = (vocabulary("frequency freq"), vocabulary("n count"))
HISTOGRAM_NAMES = vocabulary("histogram distribution") | _joined(
    vocabulary("rating ratings star stars score"), "histogram distribution breakdown"
)
ROW_NUMBER_NAMES = vocabulary("no n")
_APPROVING = "up upvote like liked positive pos recommended success"
SHARE_NAMES = frozenset(
    name
    for share in ("percent", "pct", "percentage", "ratio", "rate", "share")
    for word in _APPROVING.split()
    for name in (word + share, share + word)
)
# Numbers that count nothing, so are never offered as an item's number of ratings.
NOT_A_COUNT = re.compile(r"(id|year|date|time|timestamp|rank|price|position|age|code)$")
# Columns of one rater's marks, such as `Judge A` or `rater_2`.
ONE_RATER = re.compile(
    r"(judge|juror|rater|reviewer|annotator|grader|expert|coder|marker)(?!id$)\w+"
)
# Beside a number, these words may name a rater's marks as well as a level's count.
MARK_WORDS = vocabulary("score rating r review vote") | {""}

CATALOGUE_ROLES: dict[str, tuple[frozenset[str], ...]] = {
    "up": (_counted("up upvote like positive pos thumbsup helpful yes win"),),
    "down": (_counted("down downvote dislike negative neg thumbsdown unhelpful no loss losses"),),
    "successes": (
        _counted("success successes hit click conversion up upvote like positive win"),
        SHARE_NAMES,
    ),
    "trials": (
        _counted("trial attempt atbat impression"),
        TOTAL_NAMES,
        _counted("view userreview"),
    ),
    "mean": (MEAN_NAMES, *RATING_TIERS),
    "count": (vocabulary("n"), TOTAL_NAMES - {"ratings"}, TOTAL_NAMES),
    "rating": RATING_TIERS,
}
PANEL_ROLES: dict[str, tuple[frozenset[str], ...]] = {
    "worker": (vocabulary("worker workerid"), USER_NAMES),
    "task": (
        vocabulary("task taskid"),
        *ITEM_TIERS[:2],
        THINGS | vocabulary("stimulus image question submission essay"),
    ),
    "rating": (vocabulary("rating"), _RATINGS | {"label"}, RATING_TIERS[1]),
}
OPTIONAL_PANEL_ROLES: dict[str, tuple[frozenset[str], ...]] = {
    "position": (vocabulary("position pos trial step sequence seq"),),
    "time": (TIME_NAMES,),
    "order": (vocabulary("order direction"),),
    # Only when it is named: in a study of words, a frequency belongs to the task.
    "frequency": (),
}
CRITERION_NAMES = vocabulary(
    "criterion criteria criterionname dimension aspect metric attribute trait facet component"
)
# These number the times that a worker rates the same thing again.
OCCASION_NAMES = vocabulary(
    "session round repeat repetition rep replicate replication occasion wave run pass attempt day"
)
# Word scales from the lowest up. They only order a suggestion for `labels=`.
WORD_SCALES = (
    "strongly disagree,disagree,somewhat disagree,slightly disagree,neutral,undecided,"
    "neither agree nor disagree,slightly agree,somewhat agree,agree,strongly agree",
    "terrible,very poor,very bad,bad,poor,fair,ok,okay,average,good,very good,great,excellent",
    "very dissatisfied,dissatisfied,somewhat dissatisfied,neutral,somewhat satisfied,satisfied,"
    "very satisfied",
    "never,rarely,sometimes,often,always",
    "very low,low,medium,high,very high",
)
