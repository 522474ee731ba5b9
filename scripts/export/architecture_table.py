"""Tiny configurations of well-known architectures, chosen for how much they differ."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchvision
import transformers
from saving import Example
from torch import Tensor, nn

Settings = dict[str, Any]
Builder = Callable[[], Example]

BATCH, LENGTH, VOCABULARY = 2, 16, 128

ENCODER: Settings = dict(
    hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=4
)
DECODER: Settings = dict(ENCODER, num_key_value_heads=2, head_dim=8)
WORDS: Settings = dict(vocab_size=VOCABULARY, pad_token_id=0, bos_token_id=1, eos_token_id=2)
PATCHES: Settings = dict(ENCODER, image_size=32, patch_size=8)
T5: Settings = dict(d_model=32, d_kv=8, d_ff=64, num_layers=2, num_decoder_layers=2, num_heads=4)
BOTH_STACKS: Settings = dict(
    d_model=32,
    encoder_layers=2,
    decoder_layers=2,
    encoder_attention_heads=4,
    decoder_attention_heads=4,
    encoder_ffn_dim=64,
    decoder_ffn_dim=64,
)
EXPERTS: Settings = dict(DECODER, num_experts_per_tok=2)
WAVEFORM: Settings = dict(
    ENCODER,
    conv_dim=(16, 16),
    conv_stride=(5, 2),
    conv_kernel=(10, 3),
    num_conv_pos_embeddings=16,
    num_conv_pos_embedding_groups=2,
)
STAGES: Settings = dict(hidden_sizes=[8, 16, 24, 32], depths=[1, 1, 1, 1])


def tokens() -> Tensor:
    return torch.randint(3, VOCABULARY, (BATCH, LENGTH))


def padded_text() -> Settings:
    mask = torch.ones(BATCH, LENGTH, dtype=torch.int64)
    mask[-1, -3:] = 0
    return {"input_ids": tokens(), "attention_mask": mask}


def prompt() -> Settings:
    return {**padded_text(), "use_cache": False}


def translation() -> Settings:
    return {**prompt(), "decoder_input_ids": tokens()}


def noise(name: str, *shape: int) -> Callable[[], Settings]:
    return lambda: {name: torch.randn(BATCH, *shape)}


def pixels(side: int) -> Callable[[], Settings]:
    return noise("pixel_values", 3, side, side)


def transcription(name: str, *shape: int) -> Callable[[], Settings]:
    return lambda: {**noise(name, *shape)(), "decoder_input_ids": tokens(), "use_cache": False}


def captioned_pixels() -> Settings:
    return padded_text() | pixels(32)()


def from_config(class_name: str, inputs: Callable[[], Settings], **settings: Any) -> Builder:
    def build() -> Example:
        model_class = getattr(transformers, class_name)
        return Example(model_class(model_class.config_class(**settings)), kwargs=inputs())

    return build


def encoder(class_name: str, **settings: Any) -> Builder:
    return from_config(class_name, padded_text, **WORDS | settings)


def decoder(class_name: str, **settings: Any) -> Builder:
    return from_config(class_name, prompt, **WORDS | settings)


def translator(class_name: str, **settings: Any) -> Builder:
    return from_config(class_name, translation, **WORDS | settings)


def in_bfloat16(build: Builder) -> Builder:
    def cast() -> Example:
        example = build()
        example.model.bfloat16()
        return example

    return cast


def resnet_backbone(model_type: str, *stages: int) -> Settings:
    return dict(STAGES, model_type=model_type, embedding_size=8, out_indices=list(stages))


def on_noise(model: Callable[[], nn.Module], *shape: int) -> Builder:
    return lambda: Example(model(), (torch.randn(BATCH, *shape),))


def by_name(name: str, *shape: int, **settings: Any) -> Builder:
    return on_noise(partial(torchvision.models.get_model, name, num_classes=10, **settings), *shape)


def detector(name: str, side: int, **settings: Any) -> Builder:
    def build() -> Example:
        model = torchvision.models.get_model(name, weights_backbone=None, num_classes=4, **settings)
        return Example(model, ([torch.rand(3, side, side) for _ in range(BATCH)],))

    return build


TEXT = {
    "bert": encoder("BertForMaskedLM", **ENCODER),
    "albert": encoder("AlbertModel", **ENCODER, embedding_size=16),
    "deberta_v2": encoder(
        "DebertaV2Model",
        **ENCODER,
        relative_attention=True,
        position_buckets=8,
        pos_att_type=["p2c", "c2p"],
    ),
    "modernbert": encoder(
        "ModernBertModel", **ENCODER, local_attention=8, cls_token_id=1, sep_token_id=2
    ),
    "longformer": encoder("LongformerModel", **ENCODER, attention_window=4),
    "fnet": from_config(
        "FNetModel",
        lambda: {"input_ids": tokens()},
        **WORDS,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
    ),
    "xlnet": encoder("XLNetModel", d_model=32, n_layer=2, n_head=4, d_head=8, d_inner=64),
    "gpt2": decoder("GPT2LMHeadModel", n_embd=32, n_layer=2, n_head=4),
    "bloom": decoder("BloomForCausalLM", hidden_size=32, n_layer=2, n_head=4),
    "llama": decoder("LlamaForCausalLM", **DECODER),
    "gemma2": decoder("Gemma2ForCausalLM", **DECODER, sliding_window=8),
    "t5": translator("T5ForConditionalGeneration", **T5),
    "bart": translator("BartForConditionalGeneration", **BOTH_STACKS),
    "mamba": decoder("MambaForCausalLM", hidden_size=32, num_hidden_layers=2, state_size=4),
    "mamba2": decoder(
        "Mamba2ForCausalLM",
        hidden_size=32,
        num_hidden_layers=2,
        state_size=4,
        num_heads=4,
        head_dim=16,
        n_groups=2,
        chunk_size=8,
    ),
    "rwkv": from_config(
        "RwkvForCausalLM",
        lambda: {"input_ids": tokens()[:, :4], "use_cache": False},
        vocab_size=VOCABULARY,
        hidden_size=32,
        num_hidden_layers=2,
    ),
    "lfm2": decoder("Lfm2ForCausalLM", **DECODER, layer_types=["conv", "full_attention"]),
}

MIXTURES_OF_EXPERTS = {
    "mixtral": decoder("MixtralForCausalLM", **EXPERTS, num_local_experts=4),
    "qwen2_moe": decoder(
        "Qwen2MoeForCausalLM",
        **EXPERTS,
        num_experts=4,
        moe_intermediate_size=16,
        shared_expert_intermediate_size=32,
    ),
    # In bfloat16, transformers exports this model's experts with another operator.
    "qwen3_moe": in_bfloat16(
        decoder("Qwen3MoeForCausalLM", **EXPERTS, num_experts=4, moe_intermediate_size=16)
    ),
    "deepseek_v3": decoder(
        "DeepseekV3ForCausalLM",
        **ENCODER,
        num_key_value_heads=4,
        first_k_dense_replace=1,
        moe_intermediate_size=16,
        n_routed_experts=8,
        num_experts_per_tok=2,
        n_group=2,
        topk_group=1,
        q_lora_rank=16,
        kv_lora_rank=16,
        qk_rope_head_dim=4,
        qk_nope_head_dim=8,
        v_head_dim=8,
    ),
    "gpt_oss": decoder("GptOssForCausalLM", **EXPERTS, num_local_experts=4, sliding_window=8),
    "llama4": decoder(
        "Llama4ForCausalLM", **EXPERTS, num_local_experts=4, intermediate_size_mlp=64
    ),
    "jamba": decoder(
        "JambaForCausalLM",
        **EXPERTS,
        num_experts=4,
        attn_layer_period=2,
        attn_layer_offset=1,
        mamba_d_state=4,
        use_mamba_kernels=False,
    ),
    "switch": translator(
        "SwitchTransformersForConditionalGeneration",
        **T5,
        num_experts=4,
        num_sparse_encoder_layers=1,
        num_sparse_decoder_layers=1,
    ),
}

VISION = {
    "vit": from_config("ViTForImageClassification", pixels(32), **PATCHES),
    "beit": from_config("BeitModel", pixels(32), **PATCHES, use_relative_position_bias=True),
    # The image is larger than the model's table of positions, so the model interpolates that.
    "dinov2": from_config("Dinov2Model", pixels(48), **PATCHES),
    "swinv2": from_config(
        "Swinv2Model",
        pixels(64),
        image_size=64,
        embed_dim=16,
        depths=[2, 2],
        num_heads=[2, 4],
        window_size=4,
    ),
    "convnextv2": from_config("ConvNextV2Model", pixels(64), **STAGES),
    "mobilevit": from_config(
        "MobileViTModel",
        pixels(64),
        hidden_sizes=[16, 24, 32],
        neck_hidden_sizes=[8, 8, 16, 16, 24, 24, 32],
    ),
    "clip": from_config(
        "CLIPModel", captioned_pixels, text_config=ENCODER | WORDS, vision_config=PATCHES
    ),
    "segformer": from_config(
        "SegformerForSemanticSegmentation",
        pixels(64),
        **STAGES,
        num_attention_heads=[1, 2, 3, 4],
        decoder_hidden_size=16,
    ),
    "sam": from_config(
        "SamModel",
        lambda: pixels(32)() | {"input_points": 32 * torch.rand(BATCH, 1, 2, 2)},
        vision_config=dict(
            hidden_size=32,
            num_hidden_layers=2,
            num_attention_heads=4,
            image_size=32,
            patch_size=8,
            mlp_dim=64,
            output_channels=32,
            window_size=2,
            global_attn_indexes=[1],
            num_pos_feats=16,
        ),
        prompt_encoder_config=dict(hidden_size=32, image_size=32, patch_size=8),
        mask_decoder_config=dict(
            hidden_size=32, mlp_dim=64, num_attention_heads=4, iou_head_hidden_dim=32
        ),
    ),
    "videomae": from_config(
        "VideoMAEModel", noise("pixel_values", 4, 3, 32, 32), **PATCHES, num_frames=4
    ),
    "resnet": on_noise(
        partial(torchvision.models.ResNet, torchvision.models.resnet.Bottleneck, [1, 1, 1, 1]),
        *(3, 64, 64),
    ),
    "densenet": on_noise(partial(torchvision.models.DenseNet, 8, (2, 2), 16), 3, 32, 32),
    "efficientnet": by_name("efficientnet_b0", 3, 64, 64),
    "shufflenet": by_name("shufflenet_v2_x0_5", 3, 64, 64),
    "googlenet": by_name("googlenet", 3, 64, 64, aux_logits=False, init_weights=False),
    "maxvit": on_noise(
        partial(torchvision.models.MaxVit, (32, 32), 16, 2, [16, 32], [1, 1], 8, 0.1), 3, 32, 32
    ),
    "lraspp": by_name("lraspp_mobilenet_v3_large", 3, 64, 64, weights_backbone=None),
    "r2plus1d": by_name("r2plus1d_18", 3, 4, 32, 32),
    "raft": lambda: Example(
        torchvision.models.get_model("raft_small"),
        (torch.randn(BATCH, 3, 128, 128), torch.randn(BATCH, 3, 128, 128)),
        {"num_flow_updates": 2},
    ),
}

AUDIO = {
    "whisper": from_config(
        "WhisperForConditionalGeneration",
        transcription("input_features", 16, 40),
        **BOTH_STACKS | WORDS,
        decoder_start_token_id=1,
        num_mel_bins=16,
        max_source_positions=20,
    ),
    "moonshine": from_config(
        "MoonshineForConditionalGeneration",
        transcription("input_values", 4000),
        **WORDS,
        hidden_size=32,
        intermediate_size=64,
        encoder_num_hidden_layers=2,
        decoder_num_hidden_layers=2,
        encoder_num_attention_heads=2,
        decoder_num_attention_heads=2,
    ),
    "wav2vec2": from_config("Wav2Vec2ForCTC", noise("input_values", 400), **WAVEFORM),
    "wavlm": from_config("WavLMModel", noise("input_values", 400), **WAVEFORM),
    "wav2vec2_conformer": from_config(
        "Wav2Vec2ConformerModel", noise("input_values", 400), **WAVEFORM
    ),
    "ast": from_config(
        "ASTForAudioClassification",
        noise("input_values", 48, 32),
        **ENCODER,
        max_length=48,
        num_mel_bins=32,
    ),
    "encodec": from_config(
        "EncodecModel",
        noise("input_values", 1, 640),
        hidden_size=16,
        num_filters=4,
        upsampling_ratios=[8, 4],
        codebook_size=16,
        target_bandwidths=[6.0],
    ),
    "dac": from_config(
        "DacModel",
        noise("input_values", 1, 640),
        encoder_hidden_size=4,
        decoder_hidden_size=16,
        downsampling_ratios=[2, 4],
        n_codebooks=2,
        codebook_size=16,
    ),
    "hifigan": from_config(
        "SpeechT5HifiGan",
        noise("spectrogram", 8, 16),
        model_in_dim=16,
        upsample_initial_channel=16,
        upsample_rates=[4, 4],
        upsample_kernel_sizes=[8, 8],
    ),
}

DETECTION = {
    "detr": from_config(
        "DetrForObjectDetection",
        pixels(64),
        **BOTH_STACKS,
        num_queries=8,
        backbone_config=resnet_backbone("resnet", 4),
    ),
    "deformable_detr": from_config(
        "DeformableDetrForObjectDetection",
        pixels(128),
        **BOTH_STACKS,
        num_queries=8,
        backbone_config=resnet_backbone("resnet", 2, 3, 4),
    ),
    "rt_detr": from_config(
        "RTDetrForObjectDetection",
        pixels(64),
        **BOTH_STACKS,
        num_queries=8,
        encoder_hidden_dim=32,
        encoder_in_channels=[16, 24, 32],
        decoder_in_channels=[32, 32, 32],
        backbone_config=resnet_backbone("rt_detr_resnet", 2, 3, 4),
    ),
    "yolos": from_config(
        "YolosForObjectDetection",
        pixels(48),
        **ENCODER,
        image_size=[32, 32],
        patch_size=8,
        num_detection_tokens=8,
    ),
    "owlvit": from_config(
        "OwlViTForObjectDetection",
        captioned_pixels,
        text_config=ENCODER | WORDS,
        vision_config=PATCHES,
        projection_dim=32,
    ),
    "ssdlite": detector("ssdlite320_mobilenet_v3_large", 64),
    "retinanet": detector("retinanet_resnet50_fpn", 64, min_size=64, score_thresh=0.0),
    "faster_rcnn": detector("fasterrcnn_mobilenet_v3_large_320_fpn", 64, min_size=128),
}

ARCHITECTURES: dict[str, dict[str, Builder]] = {
    "text": TEXT,
    "mixture-of-experts": MIXTURES_OF_EXPERTS,
    "vision": VISION,
    "audio": AUDIO,
    "detection": DETECTION,
}
