import pytest
from torch import nn, tensor
from torch.nn import functional

from grader.course.weights import EXAMPLE_SENTENCES, LANGUAGES, load_translator
from solutions import encoder_decoder
from tools.translator import network


def randomize_weights(weight_views, rng):
    """Load random weights into views and return them. The default gamma and beta mask bugs."""
    weights = {
        sublayer: {name: rng.normal(size=view.shape) / 2 for name, view in arguments.items()}
        for sublayer, arguments in weight_views.items()
    }
    network.load_weights(weight_views, weights)
    return weights


@pytest.mark.parametrize("eps", [{}, {"eps": 0.1}])
@pytest.mark.parametrize("scale", [1, 1e-3])
def test_layer_norm_matches_pytorch(rng, assert_close, eps, scale):
    x, (gamma, beta) = scale * rng.normal(size=(2, 3, 6)), rng.normal(size=(2, 6))
    expected = functional.layer_norm(tensor(x), [6], tensor(gamma), tensor(beta), **eps)
    assert_close(encoder_decoder.layer_norm(x, gamma, beta, **eps), expected)


@pytest.mark.parametrize("n_heads", [1, 3])
def test_encoder_layer_matches_pytorch(rng, assert_close, n_heads):
    module = network.create_layer(nn.TransformerEncoderLayer, 12, n_heads, 20)
    layer = randomize_weights(network.get_layer_views(module), rng)
    x = rng.normal(size=(5, 12))
    assert_close(encoder_decoder.encoder_layer(x, layer, n_heads), module(tensor(x)))


@pytest.mark.parametrize("n_heads", [1, 3])
def test_decoder_layer_matches_pytorch(rng, assert_close, n_heads):
    module = network.create_layer(nn.TransformerDecoderLayer, 12, n_heads, 20)
    layer = randomize_weights(network.get_layer_views(module), rng)
    y, memory = rng.normal(size=(5, 12)), rng.normal(size=(7, 12))
    output, _ = encoder_decoder.decoder_layer(y, memory, layer, n_heads)
    causal_mask = nn.Transformer.generate_square_subsequent_mask(5, dtype=tensor(y).dtype)
    assert_close(output, module(tensor(y), tensor(memory), tgt_mask=causal_mask))


def assert_model_matches_pytorch(assert_close, model, module, source, target):
    """Compare logits, cross-attention and next-word probabilities. Return PyTorch's logits."""
    [logits], [torch_cross_weights] = module(tensor([source]), tensor([target]))
    y, cross_weights = encoder_decoder.decode(target, encoder_decoder.encode(source, model), model)
    assert_close(y @ model["w_out"] + model["b_out"], logits)
    assert_close(cross_weights, torch_cross_weights)
    assert_close(
        encoder_decoder.next_word_probabilities(y, model["w_out"], model["b_out"]),
        logits[-1].softmax(0),
    )
    return logits


def test_multilayer_model_matches_pytorch(rng, assert_close):
    module = network.Transformer(9, 11, 12, 3, 20, n_encoder_layers=2, n_decoder_layers=3)
    weight_views = network.get_model_views(module)
    model = {"n_heads": 3}
    for name, view in weight_views.items():
        if isinstance(view, list):
            model[name] = [randomize_weights(layer, rng) for layer in view]
        else:
            model[name] = view.detach().numpy()
    source, target = rng.integers(9, size=6).tolist(), rng.integers(11, size=4).tolist()
    assert_model_matches_pytorch(assert_close, model, module, source, target)


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("example", "I love learning"),
        *((name, text) for name in LANGUAGES for text in EXAMPLE_SENTENCES),
    ],
)
def test_pretrained_model_matches_pytorch(assert_close, name, sentence):
    translator = load_translator(name)
    model = translator.model
    d_model, d_hidden = model["encoder"][0]["feed_forward"]["w_1"].shape
    vocabulary_sizes = len(translator.source_words), len(translator.target_words)
    layer_counts = len(model["encoder"]), len(model["decoder"])
    module = network.Transformer(
        *vocabulary_sizes, d_model, model["n_heads"], d_hidden, *layer_counts
    )
    network.load_weights(network.get_model_views(module), model)

    source = translator.encode_source(sentence)
    target_ids = encoder_decoder.translate(source, model)
    logits = assert_model_matches_pytorch(
        assert_close, model, module, source, [model["start"], *target_ids]
    )
    assert logits.argmax(dim=-1).tolist() == [*target_ids, model["end"]]
