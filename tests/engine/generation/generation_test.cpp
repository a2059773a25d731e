#include "engine/base/platform.h"
#include "engine/generation/decoder.h"
#include "engine/generation/text_inputs.h"
#include "engine/generation/tokenizer.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

Array waves(const Shape& shape, double pace) {
    Array array(ElementType::Float32, shape);
    for (auto&& [index, value] : std::views::enumerate(array.writable<float>()))
        value = static_cast<float>(std::sin(pace * static_cast<double>(index * index)));
    return array;
}

// One layer of 4 heads of 16, over 2 cached ones, around `attention`. That makes `mixed`, `keys` and `values` from q, k
// and v, which have their heads side by side.
Snapshot decoderWith(const std::string& attention) {
    const Snapshot open = parse(R"(<ir_version: 10, opset_import: ["" : 23, "com.microsoft" : 1]>
        g (int64[1,n] input_ids, int64[1,all] attention_mask, float[1,2,past,16] cached_keys, float[1,2,past,16] cached_values,
           float[11,64] table, float[64,32] wk, float[64,32] wv, float[64,11] head, float[900,8] cos, float[900,8] sin)
           => (logits, keys, values) <int64 zero = {0}, int64 one = {1}, int64[1] first = {1}, int64[4] byHeads = {0,0,-1,16}> {
        q = Gather(table, input_ids)  k = MatMul(q, wk)  v = MatMul(q, wv)
        )" + attention + " logits = MatMul(mixed, head) }");
    ModelEdit edit(open);
    for (const auto& [name, wanted] : {std::pair{"cached_keys", "past_key_values.0.key"},
                                       {"cached_values", "past_key_values.0.value"},
                                       {"keys", "present.0.key"},
                                       {"values", "present.0.value"}})
        edit.renameTensor(tensorNamed(*open, name), wanted);
    for (const Declaration& input : open->main().inputs | std::views::drop(4))
        edit.setData(input.tensor, store(waves(input.type.shape().value(), input.tensor.index)));
    return edit.finish();
}

const std::string kSpelledOut = R"(
    qs = Reshape(q, byHeads)  ks = Reshape(k, byHeads)  vs = Reshape(v, byHeads)  qh = Transpose<perm = [0,2,1,3]>(qs)
    kh = Transpose<perm = [0,2,1,3]>(ks)  vh = Transpose<perm = [0,2,1,3]>(vs)
    keys = Concat<axis = 2>(cached_keys, kh)  values = Concat<axis = 2>(cached_values, vh)
    third = Constant<value_ints = [2]>()  twice = Constant<value_ints = [1,1,2,1,1]>()  four = Constant<value_ints = [1,4,-1,16]>()
    ku = Unsqueeze(keys, third)  ke = Expand(ku, twice)  kr = Reshape(ke, four)  kt = Transpose<perm = [0,1,3,2]>(kr)
    vu = Unsqueeze(values, third)  ve = Expand(vu, twice)  vr = Reshape(ve, four)
    total = Size(attention_mask)  fed = Size(input_ids)  start = Sub(total, fed)
    columns = Range(zero, total, one)  places = Range(start, total, one)  rows = Unsqueeze(places, first)
    seen = LessOrEqual(columns, rows)  open = Constant<value_float = 0.0>()  shut = Constant<value_float = -1e30>()
    mask = Where(seen, open, shut)  root = Constant<value_float = 40.0>()
    raw = MatMul(qh, kt)  scaled = Div(raw, root)  masked = Add(scaled, mask)  shares = Softmax(masked)
    o = MatMul(shares, vr)  ot = Transpose<perm = [0,2,1,3]>(o)  flat = Constant<value_ints = [0,0,-1]>()
    mixed = Reshape(ot, flat))";

const std::string kStandard = R"(mixed, keys, values =
    Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1, scale = 0.03>(q, k, v, , cached_keys, cached_values))";

const std::string kGrouped = R"(
    wide = ReduceSum<keepdims = 0>(attention_mask, first)  less = Sub(wide, one)  last = Cast<to = 6>(less)
    size = Size(attention_mask)  total = Cast<to = 6>(size)  packed = Concat<axis = 2>(q, k, v)
    mixed, keys, values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2, do_rotary = 1, scale = 0.03,
        local_window_size = 5>(packed, , , cached_keys, cached_values, last, total, cos, sin))";

} // namespace

class GenerationTest : public QObject {
    Q_OBJECT

    Result<Tokenizer> tokenizerOf(const std::string& json) const {
        const std::string path = m_folder.filePath("tokenizer.json").toStdString();
        orFail(writeFile(path, json));
        return Tokenizer::open(path);
    }

    QTemporaryDir m_folder;

private slots:
    void aCacheInPlaceGivesWhatTheWholeTextGives() {
        for (const std::string& attention : {kSpelledOut, kStandard, kGrouped}) {
            const Snapshot model = decoderWith(attention);
            Decoder decoder = orFail(Decoder::of(model));
            QVERIFY2(decoder.keepsCacheInPlace(), attention.c_str());
            // A token at a time, several, back, and past the room that the cache has at first.
            for (const int64_t length : {3, 4, 5, 12, 7, 8, 600, 601}) {
                Shape tokens;
                for (int64_t place = 0; place < length; ++place)
                    tokens.push_back(place * place % 11);
                const TensorId logits = tensorNamed(*model, "logits");
                const RunResult whole =
                    orFail(Session(model, opByOpBackend()).run({orFail(inputsForTokens(*model, tokens)), {logits}}));
                const Array wanted = orFail(whole.value(logits)).array().part((length - 1) * 11, {11});
                QVERIFY2(isClose(Array::list(orFail(decoder.scoresAfter(tokens))), wanted, 2e-3),
                         text("{} tokens of {}", length, attention).c_str());
            }
        }
    }

    void aModelThatIsNoDecoderIsRefusedWithTheCause() {
        QVERIFY(Decoder::of(parse("g (int64[1,n] input_ids, float[3] picture) => (y) { y = Neg(picture) }"))
                    .error()
                    .message.contains("'picture'"));
    }

    void tokensAreDrawnByTheirOdds() {
        const std::vector<float> scores{0, std::log(3.0F), -INFINITY};
        std::mt19937_64 random(1);
        QCOMPARE(orFail(chooseToken(scores, 0, random)), 1);
        std::array<int, 3> drawn{};
        for (int draw = 0; draw < 4000; ++draw)
            ++drawn.at(orFail(chooseToken(scores, 1, random)));
        QVERIFY(std::abs(drawn[1] - 3000) < 100 && drawn[2] == 0);
        QVERIFY(!chooseToken(std::vector{1.0F, NAN}, 0, random));
    }

    void bytePairsAreMergedByRank() {
        const Tokenizer words = orFail(tokenizerOf(R"({
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"},
            "added_tokens": [{"id": 9, "content": "<end>", "special": true}],
            "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "ab": 4, "bc": 5, "Ġa": 6, "Ã": 7, "©": 8},
                      "merges": ["b c", "a b", "Ġ a"]}})"));
        QCOMPARE(orFail(words.encode("abc ab aé<end>")), (Shape{0, 5, 3, 4, 6, 7, 8, 9}));
        QCOMPARE(orFail(words.decode(Shape{0, 5, 3, 4, 6, 7, 8, 9})), "abc ab aé");
        QCOMPARE(orFail(words.decode(Shape{0, 7})), "a\uFFFD");
    }

    void wordPiecesAreTheLongestThatFit() {
        const Tokenizer words = orFail(tokenizerOf(R"({
            "normalizer": {"type": "BertNormalizer", "lowercase": true, "clean_text": true, "handle_chinese_chars": true},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {"type": "WordPiece", "unk_token": "[UNK]",
                      "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "loo": 3, "loom": 4, "##s": 5, "!": 6, "布": 7}}})"));
        QCOMPARE(orFail(words.encode("LÖOMS! loox布")), (Shape{1, 4, 5, 6, 0, 7, 2}));
    }

    void aUnigramTakesTheLikeliestCut() {
        const Tokenizer words = orFail(tokenizerOf(R"({
            "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
            "decoder": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
            "model": {"type": "Unigram", "unk_id": 0,
                      "vocab": [["<unk>", 0], ["▁", -1], ["▁ми", -5], ["р", -5], ["мир", -2]]}})"));
        QCOMPARE(orFail(words.encode("мир ми")), (Shape{1, 4, 2}));
        QCOMPARE(orFail(words.decode(Shape{1, 4, 2})), "мир ми");
    }

    void aBadTokenizerIsRefusedByName() {
        QVERIFY(tokenizerOf("[1, 2").error().subject.ends_with("tokenizer.json"));
        QVERIFY(tokenizerOf(R"({"normalizer": {"type": "Rot13"}, "model": {"type": "BPE", "vocab": {}, "merges": []}})")
                    .error()
                    .message.contains("Rot13"));
    }

    void aTextIsCutOrPaddedToAFixedLength() {
        const Snapshot model = parse("g (int32[1,4] ids, float[1,4] mask) => (y) { y = Neg(mask) }");
        const auto given = [&](const Shape& tokens, const char* input) {
            return valuesText(orFail(inputsForTokens(*model, tokens)).at(tensorNamed(*model, input)));
        };
        QCOMPARE(given({1, 5, 6, 7, 8, 2}, "ids"), "1 5 6 2");
        QCOMPARE(given({1, 2}, "mask"), "1 1 0 0");
    }
};

const bool kRegistered = registerSuite<GenerationTest>();

} // namespace tensorloom::test

#include "generation_test.moc"
