import pytest

from gnnserve.model_zoo import Architecture
from gnnserve.train.choose_task import choose_task
from gnnserve.train.recipe import SHIPPED, changed_keys, check_recipe, load_recipe


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("model.widht=3", r"unknown key model.widht \(did you mean model.width\?\)"),
        ("model.epochs=3", r"did you mean training.epochs"),
        ("trainng.epochs=3", r"did you mean training\?"),
        ("model.norm=layer", "model.norm is 'layer': choose none, agn"),
        ("training.epochs=0", "training.epochs is 0"),
        ("version=2", "recipe format 2 needs a newer gnnserve"),
        ("epochs", "expected KEY=VALUE"),
    ],
)
def test_a_bad_recipe_is_explained(override, cause):
    with pytest.raises(ValueError, match=cause):
        load_recipe("cluster", [override])


def test_shipped_recipes_load_and_follow_the_papers_widths():
    for path in SHIPPED.iterdir():
        recipe = load_recipe(path.stem)
        assert check_recipe(recipe.model_dump(), "again") == recipe
    gat = load_recipe("cluster", ["model.layer=gat", "model.norm=graph"]).model.architecture()
    assert gat == Architecture("gat", 4, 152, ("graph",), heads=8, last_heads=1)


def ignored(recipe):
    return set(changed_keys(recipe)) & choose_task(recipe.task).ignored_keys(recipe).keys()


def test_no_shipped_recipe_has_an_ignored_key():
    assert [path.stem for path in SHIPPED.iterdir() if ignored(load_recipe(path.stem))] == []


@pytest.mark.parametrize(
    ("recipe", "override"),
    [
        *(("fields", "data.share=0.5"), ("fields", "model.feed_forward=true")),
        *(("fields", "training.balance=true"), ("zinc", "training.balance=true")),
        *(("cluster", "training.pairs_per_step=9"), ("diaggcn-cora", "model.feed_forward=true")),
    ],
)
def test_each_task_knows_the_keys_that_it_ignores(recipe, override):
    assert ignored(load_recipe(recipe, [override])) == {override.partition("=")[0]}


def test_values_match_in_any_letter_case():
    overrides = [
        *("task=Node_Classification", "data.source=Files", "data.scaling=NONE"),
        *("model.layer=GAT", "model.norm=Graph,Batch", "model.width={ GAT = 16 }"),
        *("model.pooling=Sum", "model.attention=Path", "model.rescaling=Exp"),
        *("training.optimizer=AdamW", "training.schedule=Cosine", "data.kinds.Tip=Amount"),
        *("data.self_loops=True", "model.encoder=FALSE"),
    ]
    assert load_recipe("Cluster", overrides) == load_recipe("cluster", [*map(str.lower, overrides)])
    assert load_recipe("fields", ["training.start_from=Runs/A"]).training.start_from == "Runs/A"
