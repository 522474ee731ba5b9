"""Set-ups for full-size models, each as a user would write it. The first run downloads them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import latency_budget
import torch
import torchvision
import transformers

SENTENCE = "A gate is lived with for years, so it has to be right on a noisy shared runner. "
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def sentence_embedding() -> Callable[[], Any]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MINILM, device="cpu")
    return lambda: model.encode([SENTENCE * 3, SENTENCE], show_progress_bar=False)


def minilm(seq: int = 32) -> tuple[Any, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    tokens = tokenizer(SENTENCE * 9, max_length=seq, truncation=True, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(MINILM), tokens


def whisper() -> Callable[[], Any]:
    processor = transformers.AutoProcessor.from_pretrained("openai/whisper-tiny")
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    audio = torch.linspace(0, 9000, 80_000).sin().numpy()

    def transcribe() -> Any:
        with latency_budget.layer("features"):
            features = processor(audio, sampling_rate=16_000, return_tensors="pt")
        return model.generate(**features, language="en", min_new_tokens=8, max_new_tokens=8)

    return transcribe


def t5() -> Callable[[], Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    tokens = tokenizer("translate English to German: " + SENTENCE, return_tensors="pt")
    return lambda: model.generate(**tokens, max_new_tokens=16)


def detr() -> tuple[Any, Any]:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return model, {"pixel_values": torch.randn(1, 3, 480, 640)}


def compiled_resnet18() -> tuple[Any, Any]:
    return torch.compile(torchvision.models.resnet18()), (torch.randn(1, 3, 224, 224),)


def mobilenet() -> tuple[Any, Any]:
    return torchvision.models.mobilenet_v3_small(), (torch.randn(1, 3, 224, 224),)


# PyTorch cannot export the four below. Their weights are random.


def longformer() -> tuple[Any, Any]:
    config = transformers.LongformerConfig(max_position_embeddings=4098)
    return transformers.LongformerModel(config), (torch.randint(5, 30_000, (1, 512)),)


def switch() -> tuple[Any, Any]:
    model = transformers.SwitchTransformersEncoderModel(transformers.SwitchTransformersConfig())
    return model, (torch.randint(5, 30_000, (1, 32)),)


def encodec() -> tuple[Any, Any]:
    return transformers.EncodecModel(transformers.EncodecConfig()), (torch.randn(1, 1, 24_000),)


def retinanet() -> tuple[Any, Any]:
    detection = torchvision.models.detection
    model = detection.retinanet_resnet50_fpn(weights_backbone=None, min_size=320)
    return model, ([torch.rand(3, 320, 320)],)
