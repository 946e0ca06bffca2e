from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechzoo import CheckpointError, RecipeError
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.licenses import choose_license
from speechzoo_pipeline.recipes import compose_jobs, recipe_names
from tests.pipeline.builders import CONFIG_DIR


def toy(*overrides, **options):
    return compose_jobs(["model=toy", *overrides], config_dir=CONFIG_DIR, **options)


def test_the_default_job():
    [job] = compose_jobs([])
    assert (job.folder, job.checkpoint) == (Path("onnx_exports/silero_vad"), None)


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_states_its_origin_and_resolves(name):
    [job] = compose_jobs([f"model={name}"])
    source = job.recipe.source
    assert source.title and source.authors and source.homepage and source.citation
    assert job.recipe.summary and job.recipe.changes and job.tolerances("fp32")
    for part in ("converter", "network", "probes"):
        assert callable(job.part(part).func)


@given(st.text("aé模 =,()[]{}$~\\:*#.", min_size=1, max_size=12))
def test_paths_arrive_as_typed(text):
    [job] = toy(f"checkpoint=./{text}", f"output_dir=./{text}")
    assert job.options.checkpoint == job.options.output_dir == f"./{text}"


def test_values_quoted_for_hydra_and_numeric_tags():
    [job] = toy("checkpoint='a=b.pt'", "tag=1.10", "name=12e3456")
    assert (job.checkpoint, job.options.tag, job.name) == (Path("a=b.pt"), "1.10", "12e3456")


def test_a_sweep_gives_one_job_per_value():
    jobs = toy("model.network.width=2,3", "name=toy_${model.network.width}", multirun=True)
    assert [job.name for job in jobs] == ["toy_2", "toy_3"]


@pytest.mark.parametrize(
    ("overrides", "multirun", "message"),
    [
        (["model=nisqua"], False, r"no recipe 'nisqua'. Choose from: .*nisqa, .*toy"),
        (["nisqa"], False, "Write key=value"),
        (["checkpont=a"], False, "checkpont"),
        (["checkpoint="], False, "has no value"),
        (["name=../up"], False, "not a plain name"),
        (["model.task=sing"], False, "no task 'sing'"),
        (["~model.tolerances"], False, "lacks tolerances"),
        (["model.network.width=2,3"], False, "Add -m"),
        (["model.network.width=2,3"], True, "would write the same bundle"),
    ],
)
def test_wrong_usage_is_named(overrides, multirun, message):
    with pytest.raises(RecipeError, match=message):
        toy(*overrides, multirun=multirun)


def test_wrong_usage_exits_with_status_2(run):
    assert run("export", "model=nisqua").status == 2
    assert run("export", "precision=int8").status == 2
    assert "cannot be imported" in run("export", "model.converter._target_=no.such").err


def test_a_users_weights_do_not_inherit_the_released_licence():
    [job] = toy("+model.source.released=true", "model.license.id=cc-by-nc-sa-4.0")
    terms, text = choose_license(job, released=True)
    assert terms.commercial is False
    assert "NonCommercial" in text
    terms, text = choose_license(job, released=False)
    assert (terms.id, terms.commercial) == ("unknown", None)
    assert "derive from them, that licence (cc-by-nc-sa-4.0) applies" in text


def test_only_a_users_own_weights_can_be_given_a_licence(tmp_path):
    (tmp_path / "terms.txt").write_text("Ask first.")
    [job] = toy("+model.source.released=true", f"license={tmp_path / 'terms.txt'}")
    assert choose_license(job, released=False)[1] == "Ask first."
    with pytest.raises(RecipeError, match="whose licence is mit"):
        choose_license(job, released=True)


def test_a_tilde_that_names_no_user_is_part_of_the_name():
    [job] = toy("checkpoint=~take1.pt", "output_dir=~take2")
    assert (job.checkpoint, job.folder) == (Path("~take1.pt"), Path("~take2/toy"))


@pytest.mark.parametrize("path", ["~/é/config.yaml", "runs/lr=0.1/it's (1).yaml", "plain.yaml"])
def test_paths_arrive_as_typed_after_a_plus_and_in_a_recipes_own_option(path):
    [job] = toy(f"++checkpoint={path}", f"+model.converter.config={path}")
    assert job.options.checkpoint == job.recipe.converter["config"] == path


def test_an_option_that_the_converter_lacks_is_named():
    [job] = toy("+model.converter.colour=1")
    with pytest.raises(RecipeError, match=r"model\.converter does not fit .*'colour'"):
        job.part("converter")


@pytest.mark.parametrize("recipe", ["nisqa", "silero_vad"])
def test_a_released_checkpoint_points_to_its_own_recipe(checkpoints, recipe):
    [job] = compose_jobs([f"model={recipe}", f"checkpoint={checkpoints / 'nisqa/nisqa_tts.tar'}"])
    with pytest.raises(CheckpointError, match="Export it with model=nisqa_tts"):
        convert(job)


@pytest.mark.parametrize(
    ("override", "option", "flag"),
    [
        ("colour=1", "cfg", "--cfg"),
        ("model.converter._target_=no.such", "config_dir", "--config-dir"),
    ],
)
def test_only_the_script_names_its_flags(run, override, option, flag):
    with pytest.raises(RecipeError, match=f"`{option}`"):
        toy(override)[0].part("converter")
    assert f" {flag} " in run("export", override).err
