//! The operators that have no multiply-accumulates by definition.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::graph::Node;

/// Each group's heading and names. docs/onnx-operators.md is generated from these.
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
    LazyLock::new(|| GROUPS.iter().flat_map(|it| it.1.split_whitespace()).collect());

pub fn is_free(node: &Node) -> bool {
    LISTED.contains(node.op())
}

#[test]
fn the_manuals_page_lists_these() {
    const INTRODUCTION: &str = "\
<!-- Generated from src/backend/onnx/ops/free.rs. -->
# ONNX operators without MACs

These count as zero by definition, in ONNX's own domains and in `com.microsoft`. [Counts](counts.md#onnx) has the
formulas for the rest.
";
    crate::testing::assert_lists_operators("docs/onnx-operators.md", INTRODUCTION, &GROUPS);
}
