"""Opens a bundle's networks."""

from dataclasses import dataclass

from emotone.engine._errors import ModelError
from emotone.engine._model.bundle import PRECISION, Bundle
from emotone.engine._model.cuda import TOO_LITTLE_MEMORY, is_out_of_memory
from emotone.engine._model.decoding.batch import Batch
from emotone.engine._model.decoding.generator import Generator
from emotone.engine._model.decoding.job import FEWEST_CANDIDATES
from emotone.engine._model.family import Family
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.papers.epbot import EpBot
from emotone.engine._model.papers.seq2seq import Seq2Seq
from emotone.engine._model.reader import Reader
from emotone.engine._model.runtime import Processor


@dataclass(frozen=True)
class Model:
    bundle: Bundle
    reader: Reader
    generator: Family

    @classmethod
    def load(cls, bundle: Bundle, options: InferenceOptions, processor: Processor) -> "Model":
        try:
            reader = Reader(bundle, options.graph, processor, options.threads)
            if processor == "cuda":  # The reader claims its memory before the generator's batch takes the rest.
                reader.rehearse()
            return cls(bundle, reader, _family(bundle, reader, options, processor))
        except Exception as error:
            if processor == "cuda" and is_out_of_memory(error):
                raise ModelError(TOO_LITTLE_MEMORY) from error
            raise

    def room(self, candidates: int) -> int:
        """How many requests it works on at once, each with a crowd's candidates. The papers' families have no batch."""
        if not isinstance(self.generator, Generator):
            return 1
        return max(1, self.generator.rows // min(candidates, FEWEST_CANDIDATES))


def _family(bundle: Bundle, reader: Reader, options: InferenceOptions, processor: Processor) -> Family:
    match bundle.manifest.family:
        case "cvae":
            return Generator(Batch(bundle, options, processor, PRECISION[processor]))
        case "epbot":
            return EpBot(bundle, reader, options, processor)
        case "seq2seq":
            return Seq2Seq(bundle, options, processor)
