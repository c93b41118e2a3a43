"""Runs a recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import torch

from emotone.engine._errors import TrainingError
from emotone.engine._model.backbone import backbone_checksum, fetch_backbone, fetch_file, read_json, tensor_files
from emotone.engine._model.decoding.llama import Llama
from emotone.engine._model.prompt import PromptFormat
from emotone.engine._model.provenance import Provenance, checksum
from emotone.train import _recipe as recipes
from emotone.train._adapter import ADAPTER_SCALE
from emotone.train._corpora.sources import Corpora
from emotone.train._generator import curricula, own_dialogues
from emotone.train._generator.comparing import ComparingTask
from emotone.train._generator.latent import prime_latent
from emotone.train._generator.network import Generator
from emotone.train._generator.own_voice import inherit
from emotone.train._generator.probes import fit_probes
from emotone.train._generator.task import GeneratorTask
from emotone.train._graph.embedding_task import train_embeddings
from emotone.train._graph.extractor_task import ExtractorTask
from emotone.train._int8 import quantise_frozen_layers
from emotone.train._loop import Task, choose_device, fastest_dtype, fit
from emotone.train._materials import Materials
from emotone.train._papers.classifier_task import ClassifierTask
from emotone.train._papers.detector_task import DetectorTask
from emotone.train._papers.epbot_task import EpBotTask
from emotone.train._papers.seq2seq_task import Seq2SeqTask
from emotone.train._reader.finder import FinderTask
from emotone.train._reader.guard_heads import is_refitted, refit_guards
from emotone.train._reader.multilingual import MultilingualTask
from emotone.train._reader.network import Reader
from emotone.train._reader.task import ReaderTask
from emotone.train._reader.thresholds import fit_thresholds
from emotone.train._recipe import Recipe
from emotone.train._run import Run, RunState, as_it_began, load_probes_but_the_critic, load_weights


def train(
    recipe: Recipe, out: Path, corpora: Corpora, *, shipped: Mapping[str, Path], resume: bool = False
) -> RunState:
    """Train into the folder `out`. `shipped` names the runs to start from, and the reader that labels the corpus."""
    recipe, dialogues = as_it_began(recipe, out) if resume else recipe, []
    if isinstance(recipe, recipes.VoiceRecipe):
        recipe, dialogues = inherit(recipe, shipped), own_dialogues.read_dialogues(corpora.data)
    device = choose_device(recipe.device)
    materials = Materials(_fetch(recipe), corpora, device, shipped, dialogues)
    run = Run(out, _provenance(recipe, materials), resume=resume)
    torch.manual_seed(recipe.seed)
    task: Task[Any]
    match recipe:
        case recipes.GraphRecipe():
            return train_embeddings(recipe, materials, run, out)
        case recipes.ReaderRecipe():
            task = ReaderTask(recipe, materials)
        case recipes.MultilingualRecipe():
            task = MultilingualTask(recipe, materials)
        case recipes.FinderRecipe():
            task = FinderTask(recipe, materials)
        case recipes.DetectorRecipe():
            task = DetectorTask(recipe, materials)
        case recipes.EpBotRecipe():
            task = EpBotTask(recipe, materials)
        case recipes.ExtractorRecipe():
            task = ExtractorTask(recipe, materials)
        case recipes.ClassifierRecipe():
            task = ClassifierTask(recipe, materials)
        case recipes.Seq2SeqRecipe():
            task = Seq2SeqTask(recipe, materials)
        case recipes.VoiceRecipe():
            task = GeneratorTask(recipe, materials, curricula.own_voice(recipe, materials))
        case recipes.GeneratorRecipe(corpus_only=corpus_only):
            lessons = curricula.corpus_alone(recipe, materials) if corpus_only else curricula.written_dialogues(recipe)
            task = ComparingTask(GeneratorTask(recipe, materials, lessons), recipe)
    if recipe.start_from:
        start = shipped.get(recipe.start_from, Path(recipe.start_from))
        load_weights(task.model, start, may_lack=isinstance(recipe, recipes.ReaderRecipe))
    # An encoder's layers are too narrow for 8 bits to beat bfloat16.
    gains = isinstance(recipe, recipes.DecoderRecipe | recipes.EpBotRecipe) or fastest_dtype(device) == torch.float32
    if recipe.adapter_modules and gains and device.type == "cpu" and torch.cpu._is_avx2_supported():  # noqa: SLF001
        quantise_frozen_layers(task.model.get_submodule("backbone"))
    if isinstance(recipe, recipes.GeneratorRecipe) and recipe.latent_replies:
        prime_latent(task.model, recipe, corpora)
    state = fit(task, recipe, run, device)
    if isinstance(recipe, recipes.GeneratorRecipe) and recipe.probe_messages:
        load_weights(task.model, out)  # The best step's, which need not be the last.
        run.add(*fit_probes(cast(Generator, task.model.eval()), recipe, corpora, recipe.probe_messages))
    elif isinstance(recipe, recipes.VoiceRecipe) and recipe.start_from:
        # So short a run hardly moves the states that these read. The critic would hold the new voice against it.
        run.add(load_probes_but_the_critic(start), {})
    elif isinstance(recipe, recipes.ReaderRecipe) and recipe.guard_turns and not is_refitted(out):
        load_weights(task.model, out)
        run.add(*refit_guards(cast(Reader, task.model.eval()), corpora, recipe.guard_turns, recipe.seed))
    if isinstance(task, ReaderTask | MultilingualTask) and "care" in task.model.labels:
        load_weights(task.model, out)
        run.add({}, {}, **fit_thresholds(task.model.eval(), task.held_out_care()))
    return state


def _fetch(recipe: Recipe) -> Path:
    """The backbone's folder. One that could not be served is refused first, before its weights are downloaded."""
    name, revision = recipe.backbone, recipe.revision
    config = read_json(fetch_file(name, revision, "config.json"))
    if isinstance(recipe, recipes.DecoderRecipe):
        Llama.of(name, config)
        read_json(tokenizer := fetch_file(name, revision, "tokenizer.json"))
        PromptFormat(tokenizer, recipe)
    elif isinstance(recipe, recipes.Seq2SeqRecipe | recipes.ClassifierRecipe) and config.get("model_type") != "roberta":
        raise TrainingError(f"{name} is not a RoBERTa, which a {recipe.network} starts from. Choose one that is.")
    folder = fetch_backbone(name, revision)
    tensor_files(folder)  # Names a damaged file, where transformers would crash on it.
    return folder


def _provenance(recipe: Recipe, materials: Materials) -> Provenance:
    is_folder = Path(recipe.backbone).expanduser().is_dir()
    return Provenance(
        network=recipe.network,
        backbone=str(materials.backbone.absolute()) if is_folder else recipe.backbone,  # Export may run elsewhere.
        revision=recipe.revision,
        backbone_sha256=backbone_checksum(materials.backbone),
        graph_sha256=checksum(materials.words) if getattr(recipe, "graph", False) else "",
        dialogues_sha256=own_dialogues.fingerprint(materials.own_dialogues) if materials.own_dialogues else "",
        adapter_scale=ADAPTER_SCALE,
        licence=recipe.licence,
        recipe=recipe.model_dump(),
    )
