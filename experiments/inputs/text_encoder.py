"""A frozen pretrained sentence encoder, run by ONNX Runtime. It needs the `language` extra."""

import functools
import hashlib
import importlib.util
from collections.abc import Sequence
from pathlib import Path

import joblib
import numpy as np

from experiments.harness import cli
from experiments.harness.errors import UserError

REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
"""The commit to download of each model that we use. Any other model comes from its main branch."""

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_TOKENIZER_FILE = "tokenizer.json"
_BATCH, _MOST_PIECES = 64, 7


class TextEncoder:
    def __init__(self, model: Path, tokenizer: Path) -> None:
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        # By default it takes every core of the machine, whatever the affinity and the quota.
        options.intra_op_num_threads = joblib.cpu_count()
        try:
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"]
            )
            rules = tokenizers.Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # Neither library has a base class for its errors.
            raise UserError(f"The text encoder in {tokenizer.parent} is damaged: {error}") from None
        rules.padding = None
        self._tokenizer = rules.compile()
        self.digest = np.frombuffer(hashlib.sha256(model.read_bytes()).digest(), np.uint8)
        self._alone: dict[str, np.ndarray] = {}

    def words(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each sentence, (words, 2, size): each word in its context, and alone."""
        new = sorted({word for words in sentences for word in words} - self._alone.keys())
        for word, (pieces, _) in zip(new, self._encode([[word] for word in new]), strict=True):
            self._alone[word] = pieces.mean(0)
        features = []
        for words, (pieces, owners) in zip(sentences, self._encode(sentences), strict=True):
            shares = (owners == np.arange(len(words))[:, None]).astype(np.float32)
            both = np.stack([shares @ pieces, [self._alone[word] for word in words]], axis=1)
            features.append(both / np.sqrt(np.mean(both**2, -1, keepdims=True) + 1e-9))
        return features

    def _encode(self, sentences: Sequence[Sequence[str]]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each sentence's word pieces, and the word that each belongs to."""
        encoded, wanted = [], [each.name for each in self._session.get_inputs()]
        for first in range(0, len(sentences), _BATCH):
            texts = list(map(self._pieces, sentences[first : first + _BATCH]))
            lengths = np.array([len(text) for text in texts])
            mask = np.arange(lengths.max()) < lengths[:, None]
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = np.concatenate(texts)[:, 0]
            inputs = {"input_ids": ids, "attention_mask": mask + 0 * ids, "token_type_ids": 0 * ids}
            hidden = self._session.run(None, {name: inputs[name] for name in wanted})[0]
            encoded += [(own[: len(t)], t[:, 1]) for own, t in zip(hidden, texts, strict=True)]
        return encoded

    def _pieces(self, words: Sequence[str]) -> np.ndarray:
        """Rows of (id, word). The marks that open and close a text belong to word −1."""
        each = [self._tokenizer.encode(word).ids for word in words]
        inner = [
            (piece, word) for word, ids in enumerate(each) for piece in ids[1:-1][:_MOST_PIECES]
        ]
        return np.array([(each[0][0], -1), *inner, (each[0][-1], -1)])


@functools.cache
def load(name: str) -> TextEncoder:
    """`name` is a folder, or else a model on the Hugging Face Hub, which is downloaded once."""
    if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise UserError('The text encoder needs more packages: pip install ".[language]"')
    folder = cli.path(name) or Path()
    if not folder.is_dir():
        return TextEncoder(*(_download(name, file) for file in (_MODEL_FILES[0], _TOKENIZER_FILE)))
    models = [folder / file for file in _MODEL_FILES if (folder / file).is_file()]
    if not models or not (folder / _TOKENIZER_FILE).is_file():
        raise UserError(
            f"The folder {folder} must hold {_TOKENIZER_FILE} and {' or '.join(_MODEL_FILES)}."
        )
    return TextEncoder(models[0], folder / _TOKENIZER_FILE)


def _download(name: str, file: str) -> Path:
    import huggingface_hub

    revision = REVISIONS.get(name)
    try:
        kept = huggingface_hub.try_to_load_from_cache(name, file, revision=revision)
        if isinstance(kept, str):
            return Path(kept)
        return Path(huggingface_hub.hf_hub_download(name, file, revision=revision))
    except Exception as error:  # Those of the network, the hub and its client share no base.
        raise UserError(
            f"Cannot get {file} of the text encoder {name!r} from the Hugging Face Hub"
            f" ({type(error).__name__}), and no folder has that name.\nCheck the connection,"
            f" or name a folder with model.onnx and {_TOKENIZER_FILE} as model.text_encoder."
        ) from None
