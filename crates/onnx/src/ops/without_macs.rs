//! The list of the operators that have no multiply-accumulates (MACs) by definition, such as activations and reshapes.
//! An operator that is neither here nor in a family has unknown MACs, which is reported and not counted as zero. A test
//! generates the manual's page of these operators from this list.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::graph::Node;

/// The heading of each group in docs/reference/onnx-operators.md, and the names in it.
const GROUPS: [(&str, &str); 7] = [
    (
        "Elementwise",
        "Abs Acos Acosh Add Affine And Asin Asinh Atan Atanh BiasAdd BiasDropout BiasGelu BiasSplitGelu Binarizer BitCast \
         BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Celu Clip ComplexMul ComplexMulConj Cos \
         Cosh DequantizeLinear Div Dropout DynamicQuantizeLinear Elu Equal Erf Exp FastGelu Floor Gelu \
         GemmaRotaryEmbedding Greater GreaterOrEqual HardSigmoid HardSwish ImageScaler Imputer IsInf IsNaN LeakyRelu Less \
         LessOrEqual Log Max Mean Min Mish Mod Mul MulInteger Neg Not Or ParametricSoftplus Pow PRelu QLinearAdd \
         QLinearLeakyRelu QLinearMul QLinearSigmoid QLinearWhere QuantizeLinear QuickGelu Reciprocal Relu RotaryEmbedding \
         Round Scale ScaledTanh Scaler Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum SwiGLU Swish Tan \
         Tanh ThresholdedRelu Where Xor",
    ),
    (
        "Normalisation",
        "BatchNormalization BiasSoftmax EmbedLayerNormalization GroupNorm GroupNormalization Hardmax \
         InstanceNormalization LayerNormalization LogSoftmax LpNormalization LRN MeanVarianceNormalization Normalizer \
         QEmbedLayerNormalization QLinearSoftmax RMSNormalization SimplifiedLayerNormalization SkipGroupNorm \
         SkipLayerNormalization SkipSimplifiedLayerNormalization Softmax",
    ),
    (
        "Pooling, resampling and Fourier transforms",
        "AveragePool CropAndResize DFT GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample Irfft LpPool MaxPool \
         MaxpoolWithMask MaxRoiPool MaxUnpool NhwcMaxPool QLinearAveragePool QLinearGlobalAveragePool Resize Rfft RoiAlign \
         STFT Upsample",
    ),
    (
        "Reduction, sorting and selection",
        "ArgMax ArgMin Compress CumProd CumSum Multinomial NegativeLogLikelihoodLoss NonMaxSuppression NonZero \
         QLinearReduceMean ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd \
         ReduceSum ReduceSumInteger ReduceSumSquare SoftmaxCrossEntropyLoss TopK TreeEnsemble TreeEnsembleClassifier \
         TreeEnsembleRegressor Unique",
    ),
    (
        "Data movement",
        "ArrayFeatureExtractor CastMap CategoryMapper CenterCropPad Col2Im Concat ConcatFromSequence Crop DepthToSpace \
         DictVectorizer DynamicSlice Expand ExpandDims FeatureVectorizer Flatten Gather GatherBlockQuantized \
         GatherElements GatherND Identity LabelEncoder MemcpyFromHost MemcpyToHost OneHot OneHotEncoder Pad QLinearConcat \
         RelativePositionBias RemovePadding ReorderInput ReorderOutput Reshape RestorePadding ReverseSequence Scatter \
         ScatterElements ScatterND Slice SpaceToDepth Split SplitToSequence Squeeze TensorScatter Tile TorchEmbedding \
         Transpose Trilu UnfoldTensor Unsqueeze ZipMap",
    ),
    (
        "Creation, text and bookkeeping",
        "Bernoulli BlackmanWindow Constant ConstantOfShape EyeLike HammingWindow HannWindow MelWeightMatrix MurmurHash3 \
         NGramRepeatBlock Optional OptionalGetElement OptionalHasElement RandomNormal RandomNormalLike RandomUniform \
         RandomUniformLike Range RegexFullMatch SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert \
         SequenceLength Shape Size StringConcat StringNormalizer StringSplit TfIdfVectorizer Tokenizer",
    ),
    ("Control flow, whose bodies count as they run", "If Loop Scan SequenceMap"),
];

static LISTED: LazyLock<HashSet<&str>> =
    LazyLock::new(|| GROUPS.iter().flat_map(|(_, names)| names.split_whitespace()).collect());

/// Returns whether a node's operator is known to have no MACs.
pub fn has_no_macs(node: &Node) -> bool {
    LISTED.contains(node.op())
}

/// Returns whether a node only changes a tensor's layout, type or device. Every kernel that the runtime inserts is of
/// this kind.
pub fn only_moves(node: &Node) -> bool {
    const MOVES: [&str; 13] = [
        "ReorderInput",
        "ReorderOutput",
        "Transpose",
        "Reshape",
        "Squeeze",
        "Unsqueeze",
        "Flatten",
        "Identity",
        "Cast",
        "QuantizeLinear",
        "DequantizeLinear",
        "MemcpyFromHost",
        "MemcpyToHost",
    ];
    MOVES.contains(&node.op())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manuals_page_lists_these_operators() {
        const INTRODUCTION: &str = "\
<!-- Generated from crates/onnx/src/ops/without_macs.rs. -->
# ONNX operators without MACs

The harness counts no multiply-accumulates (MACs) for the operators on this page, so they add nothing to a model's MACs
or FLOPs. Their time is still measured. The list covers ONNX's own operators and those that ONNX Runtime defines in the
domain `com.microsoft`.

[How MACs and FLOPs are counted](counts.md#onnx) has the formulas for the operators that do have MACs, and says what
happens to an operator that is on neither page.
";
        crate::testing::assert_lists_operators("docs/reference/onnx-operators.md", INTRODUCTION, &GROUPS);
    }
}
