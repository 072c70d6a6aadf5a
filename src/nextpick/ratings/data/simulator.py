"""Simulated ratings, for a first run and for benchmarks. Every user's favourite genres change once."""

import numpy as np
import pandas as pd

GENRES = (
    "Action",
    "Animation",
    "Comedy",
    "Crime",
    "Documentary",
    "Drama",
    "Horror",
    "Musical",
    "Romance",
    "Western",
)


def simulated_ratings(
    n_users: int = 600, n_items: int = 500, per_user: int = 60, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Ratings from 1 to 5, and their items. Users make about `per_user` picks; repeats are dropped."""
    rng, r = np.random.default_rng(seed), len(GENRES)
    main_genres, side_genres = np.arange(n_items) % r, rng.integers(3 * r, size=n_items)
    quality, style = rng.normal(0, 0.45, n_items), rng.normal(0, 0.6, n_items)
    items = pd.DataFrame(
        {
            "item": np.arange(1, n_items + 1),
            "title": [
                f"Simulated {GENRES[genre].lower()} film {n + 1}" for n, genre in enumerate(main_genres)
            ],
            "genres": [
                "|".join(GENRES[genre] for genre in sorted({main, side}) if genre < r)
                for main, side in zip(main_genres, side_genres, strict=True)
            ],
            "year": rng.integers(1960, 2025, n_items),
        }
    )

    counts = rng.integers(per_user // 3 + 1, per_user * 5 // 3 + 2, n_users)
    users = np.repeat(np.arange(n_users), counts)
    steps = np.arange(len(users)) - np.repeat(np.cumsum(counts) - counts, counts)
    shifted = steps > (counts * rng.uniform(0.3, 0.7, n_users))[users]
    favourites = rng.integers(r, size=(n_users, 2, 2))  # two before the shift and two after
    by_taste = rng.random(len(users)) < 0.75
    favoured = favourites[users, shifted.astype(int), rng.integers(2, size=len(users))]
    genres = np.where(by_taste, favoured, rng.integers(r, size=len(users)))
    # Squaring makes a genre's first items the popular ones.
    picks = ((rng.random(len(users)) ** 2 * (n_items // r)).astype(int) * r + genres) % n_items

    generosity, taste = rng.normal(0, 0.35, n_users), rng.normal(0, 0.7, n_users)
    opinions = 2.6 + 1.1 * by_taste + quality[picks] + generosity[users] + taste[users] * style[picks]
    hours = rng.integers(24 * 365, size=n_users)[users] + 30 * steps
    ratings = pd.DataFrame(
        {
            "user": users + 1,
            "item": picks + 1,
            "rating": rng.normal(opinions, 0.6).round().clip(1, 5),
            "time": np.datetime64("2024-01-01T00:00:00") + hours.astype("timedelta64[h]"),
        }
    )
    return ratings.drop_duplicates(["user", "item"], ignore_index=True), items
