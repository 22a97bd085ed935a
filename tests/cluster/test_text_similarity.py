import random
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curator_batch.cluster.text_similarity import group_similar_texts


@pytest.mark.parametrize(
    "texts",
    [
        ["Open a draft pull request", "Update the changelog", "please open a draft pull request!"],
        ["提交之前先运行所有测试", "更新变更日志", "提交之前请先运行所有测试"],
        ["コミットの前にテストを実行して", "変更履歴を更新して", "コミットの前に必ずテストを実行して"],
        ["👍", "", "👍"],
    ],
)
def test_near_duplicates_join_the_first_text(texts):
    assert group_similar_texts(texts) == [[0, 2], [1]]


def test_near_duplicates_are_found_among_many_unrelated_texts():
    generator = random.Random(1)
    vocabulary = [f"w{rank}" for rank in range(1000)]
    weights = list(accumulate(1 / rank for rank in range(1, 1001)))
    texts = [" ".join(generator.choices(vocabulary, cum_weights=weights, k=7)) for _ in range(6000)]
    originals = [" ".join(generator.sample(vocabulary[20:150], 6)) for _ in range(30)]
    groups = group_similar_texts([*texts, *originals, *(f"{text} w9" for text in originals)])
    assert all([6000 + index, 6030 + index] in groups for index in range(30))


@given(st.lists(st.lists(st.sampled_from(["cart", "tax", "7", "运行", "测", ","]), max_size=4).map(" ".join)))
def test_groups_partition_the_indices(texts):
    assert sorted(index for group in group_similar_texts(texts) for index in group) == list(range(len(texts)))
