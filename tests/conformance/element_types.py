"""The element types that each operator takes, for the manual. test_types.py holds this to the code."""

FLOATS = ["float", "double", "float16", "bfloat16"]
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = [f"u{name}" for name in SIGNED]
TYPES = [*FLOATS, *SIGNED, *UNSIGNED, "bool", "string"]

# What ONNX allows and ortlet refuses.
LACKING = {
    **dict.fromkeys(["Col2Im", "NonZero"], "string"),
}

UNTRIED = {
    # Attributes or a body fix the type of their node tests.
    *["BitCast", "LabelEncoder", "Scan", "TfIdfVectorizer", "TreeEnsemble"],
    # They have no node test that ortlet passes.
    *["Adagrad", "Adam", "Bernoulli", "CastMap", "CategoryMapper", "FeatureVectorizer"],
    *["Gradient", "Imputer", "LinearClassifier", "LinearRegressor", "MaxRoiPool", "Momentum"],
    *["Multinomial", "Normalizer", "OneHotEncoder", "Optional", "RandomNormalLike", "RandomUniformLike", "Scaler"],
    *["Scatter", "SequenceConstruct", "SVMClassifier", "SVMRegressor", "TreeEnsembleClassifier"],
    *["TreeEnsembleRegressor", "Upsample", "ZipMap"],
}


def main_input(schema):
    return schema.inputs[1 if schema.name == "Where" else 0]


def allowed_types(schema):
    return [name for name in TYPES if schema.inputs and f"tensor({name})" in main_input(schema).types]
