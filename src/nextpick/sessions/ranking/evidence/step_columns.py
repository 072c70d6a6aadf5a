"""The evidence from the order of clicks. Stored models depend on their order and meaning."""

(
    # From this session
    REPEATS,  # clicks on it
    RECENCY,  # 1 / clicks since the last of those
    OWN_FOLLOWED,  # times that it came straight after the last click's item
    RETURN_RATE,  # if it was clicked: how often any session comes back to it
    STAY_RATE,  # the same, with the very next click
    LENGTH,
    REPEAT_SHARE,  # of all clicks
    JUST_REPEATED,  # the last two clicks were on one item
    # From what other sessions did straight after the last click's item
    FOLLOWED,  # times that it came next
    FOLLOWED_LATELY,  # the same, newer clicks counting more
    SAME_PATH,  # the same, where the click before matches too
    SIMILAR_PATH,  # the same, weighted by how much of this session came before
    NEXT_UNSEEN,  # times that it was the first item after it that this session lacks
    FOLLOWED_PREVIOUS,  # times that it came straight after the item before the last
    STEPS,  # this and the next two are totals over all items, against which to judge the counts
    SAME_PATHS,
    SIMILAR_PATHS,
    # From sessions that share an item with this one
    PRECEDED,  # times that it came straight before the last click's item
    NEAR_LAST,  # times within a few clicks of that item, nearer ones counting more
    NEAR_EARLIER,  # the same for the session's earlier items
    NEIGHBOURS,  # the summed similarity of the sessions that hold it
    CLOSE_NEIGHBOURS,  # the same, of sessions that share several items with this one
    RECENT_NEIGHBOURS,  # the same, newer sessions counting more
    SIMILARITY,  # of all neighbours
    # From the user's earlier sessions
    USER_CLICKS,
    USER_RECENCY,  # the same, each over the sessions since
    USER_AFTER,  # times within a few clicks after the last click's item, nearer ones counting more
    USER_BEFORE,
    USER_NEAR,  # the same, either side of this session's other items
    USER_SESSIONS,
) = range(30)
COLUMNS = USER_SESSIONS + 1
