#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/schedule/arena_search.h"
#include "engine/schedule/plan_check.h"
#include "engine/schedule/plan_table.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <random>

namespace tensorloom::test {
namespace {

Plan planOf(const Snapshot& model, const PlanOptions& options = {}) {
    return orFail(planSchedule(*model, inferShapes(*model), options));
}

const Lifetime& lifetimeOf(const Model& model, const Plan& plan, const std::string& name) {
    const auto found = std::ranges::find(plan.lifetimes, tensorNamed(model, name), &Lifetime::tensor);
    if (found == plan.lifetimes.end())
        fail("{} has no lifetime.", name);
    return *found;
}

std::string sharedBy(const Snapshot& model, const std::string& name, const PlanOptions& options = {}) {
    const Plan plan = planOf(model, options);
    const TensorId other = lifetimeOf(*model, plan, name).sharesWith;
    return other ? (*model)[other].name : "nothing";
}

// Vectors of many lengths, through ops that widen, narrow, view, split, overwrite and hand their operand on.
Snapshot randomVectors(uint32_t seed, int ops, int reach) {
    std::mt19937 random(seed);
    std::vector<int> lengths{4};
    std::vector<bool> isRead{true};
    const auto pick = [&](int length) {
        int tensor = static_cast<int>(lengths.size() - 1 - random() % std::min<size_t>(reach, lengths.size()));
        while (length > 0 && lengths[tensor] != length)
            tensor = static_cast<int>(random() % lengths.size());
        isRead[tensor] = true;
        return tensor;
    };
    std::string body;
    const auto add = [&](int length, const std::string& call) {
        body += text("t{} = {}\n", lengths.size(), call);
        lengths.push_back(length);
        isRead.push_back(false);
    };
    for (int op = 0; op < ops; ++op) {
        const int kind = static_cast<int>(random() % 11);
        if (kind == 0) {
            const int length = 1 << random() % 4;
            add(length, text("ConstantOfShape<value = float[1] {{0.5}}>(k{})", length));
            continue;
        }
        const int a = pick(0);
        const int length = lengths[a];
        if (kind <= 2 && length < 100) {
            const int b = pick(0);
            add(length + lengths[b], text("Concat<axis = 0>(t{}, t{})", a, b));
        } else if (kind <= 3) {
            add(1, text("ReduceMean(t{})", a));
        } else if (kind == 4) {
            add(length, text("Reshape(t{}, flat)", a));
        } else if (kind == 5) {
            add(length, text("Sub(t{}, t{})", a, pick(length)));
        } else if (kind == 6) {
            const int b = pick(length);
            add(length, text("Sum(t{}, t{}, t{})", a, b, pick(length)));
        } else if (kind == 7 && length % 2 == 0) {
            body += text("t{}, ", lengths.size());
            lengths.push_back(length / 2);
            isRead.push_back(random() % 2 == 0);
            add(length / 2, text("Split<num_outputs = 2>(t{})", a));
        } else {
            add(length, text("{}(t{})", kind == 8 ? "Cast<to = 1>" : kind == 9 ? "Sin" : "Softmax", a));
        }
    }
    // More outputs would put the peak at the end, whatever the order.
    constexpr size_t kLastMayBeOutputs = 50;
    std::vector<std::string> outputs;
    for (size_t tensor = 1; tensor < lengths.size(); ++tensor)
        if (tensor + kLastMayBeOutputs >= lengths.size() &&
            (!isRead[tensor] || random() % 16 == 0 || tensor + 1 == lengths.size()))
            outputs.push_back(text("float[{}] t{}", lengths[tensor], tensor));
    return parse(text("g (float[4] t0) => ({}) <int64[1] flat = {{-1}}, int64[1] k1 = {{1}}, int64[1] k2 = {{2}}, "
                      "int64[1] k4 = {{4}}, int64[1] k8 = {{8}}> {{ {} }}",
                      joined(outputs), body));
}

// The lowest peak of all orders, by the definition of the peak and with nothing of the scheduler's.
class BruteForce {
public:
    BruteForce(const Model& model, bool shares) : m_model(model), m_shapes(inferShapes(model)), m_shares(shares) {}

    int64_t lowestPeak() const {
        const std::vector<OpId>& ops = m_model.main().ops;
        std::vector<int64_t> peaks(size_t{1} << ops.size(), INT64_MAX);
        peaks[0] = 0;
        for (uint32_t done = 0; done < peaks.size(); ++done) {
            for (size_t next = 0; peaks[done] != INT64_MAX && next < ops.size(); ++next) {
                const bool isReady = std::ranges::all_of(m_model[ops[next]].operands, [&](TensorId operand) {
                    return !m_model[operand].producer.op || has(done, m_model[operand].producer.op);
                });
                if (int64_t& peak = peaks[done | 1U << next]; isReady && !has(done, ops[next]))
                    peak = std::min(peak, std::max(peaks[done], bytesDuring(done | 1U << next, ops[next])));
            }
        }
        return peaks.back();
    }

private:
    static bool has(uint32_t set, OpId op) { return (set >> op.index & 1) != 0; }

    TensorId rootOf(TensorId tensor) const {
        while (m_shares && m_model[tensor].producer.op && m_model[m_model[tensor].producer.op].is("Reshape"))
            tensor = m_model[m_model[tensor].producer.op].operand(0);
        return tensor;
    }

    int64_t bytesDuring(uint32_t done, OpId running) const {
        std::set<TensorId> neededLater;
        for (const Declaration& output : m_model.main().outputs)
            neededLater.insert(rootOf(output.tensor));
        for (const OpId op : m_model.main().ops)
            for (const TensorId operand : has(done, op) ? std::vector<TensorId>() : m_model[op].operands)
                neededLater.insert(rootOf(operand));
        std::set<TensorId> live = neededLater;
        const Op& op = m_model[running];
        for (const auto* tensors : {&op.operands, &op.results})
            for (const TensorId tensor : *tensors)
                live.insert(rootOf(tensor));
        for (size_t index = 0; m_shares && op.is(Trait::InPlace) && index < 2; ++index) {
            const TensorId root = op.operand(index) ? rootOf(op.operand(index)) : TensorId{};
            if (root && m_model[root].producer.op && !neededLater.contains(root) &&
                (!op.operand(2) || rootOf(op.operand(2)) != root)) {
                live.erase(root);
                break;
            }
        }
        int64_t bytes = 0;
        for (const TensorId tensor : live)
            if (const OpId producer = m_model[tensor].producer.op; producer && has(done, producer))
                bytes += *m_shapes.type(tensor).bytes().number();
        return bytes;
    }

    const Model& m_model;
    Shapes m_shapes;
    bool m_shares;
};

Values runWith(const Snapshot& model, PlanOptions options) {
    const Values inputs = orFail(withRandomInputs(*model));
    Program program{model, inferShapes(*model), {}, {inputs.begin()->first}};
    for (const Declaration& output : model->main().outputs)
        program.wanted.push_back(output.tensor);
    options.wanted = program.wanted;
    program.plan = planOf(model, options);
    return orFail(orFail(opByOpBackend().compile(std::make_shared<Program>(std::move(program))))->run(inputs, {}));
}

// A rectangle cut into pieces, so that a packing without any gap exists.
std::vector<scheduling::Block> cutRectangle(uint32_t seed, int pieces, int64_t height) {
    std::mt19937 random(seed);
    std::vector<scheduling::Block> blocks{{0, 999, height}};
    while (std::ssize(blocks) < pieces) {
        scheduling::Block& block = blocks[random() % blocks.size()];
        scheduling::Block rest = block;
        if (random() % 2 == 0 && block.size > 1) {
            block.size = 1 + static_cast<int64_t>(random() % (block.size - 1));
            rest.size -= block.size;
        } else if (block.last > block.first) {
            block.last = block.first + static_cast<int>(random() % (block.last - block.first));
            rest.first = block.last + 1;
        } else {
            continue;
        }
        blocks.push_back(rest);
    }
    std::ranges::shuffle(blocks, random);
    std::ranges::stable_sort(blocks, {}, &scheduling::Block::first);
    return blocks;
}

} // namespace

class PlanTest : public QObject {
    Q_OBJECT

private slots:
    void findsBruteForcesPeakAndNeverBoundsAboveIt() {
        int improved = 0;
        for (uint32_t seed = 0; seed < 300; ++seed) {
            const Snapshot model = randomVectors(seed, 6 + static_cast<int>(seed % 7), 8);
            const bool shares = seed % 2 == 0;
            const int64_t lowest = BruteForce(*model, shares).lowestPeak();
            const Plan plan = planOf(model, {.sharesBuffers = shares, .effort = 1});
            QVERIFY2(plan.peakBytes == lowest && plan.isOptimal(), text("seed {}", seed).c_str());
            const Plan ofFile = planOf(model, {.policy = Policy::File, .sharesBuffers = shares});
            QVERIFY2(ofFile.lowerBoundBytes <= lowest, text("seed {}", seed).c_str());
            improved += ofFile.peakBytes > lowest;
        }
        QCOMPARE_GT(improved, 100);
    }

    void computesWithSharingWhatItDoesWithout() {
        int64_t shared = 0;
        for (uint32_t seed = 0; seed < 100; ++seed) {
            const Snapshot model = randomVectors(seed, 40, 2 + static_cast<int>(seed % 12));
            const Values expected = runWith(model, {.policy = Policy::File, .sharesBuffers = false});
            for (const Policy policy : {Policy::Memory, Policy::Creation})
                for (const auto& [tensor, value] : runWith(model, {.policy = policy}))
                    QVERIFY2(isClose(value.array(), expected.at(tensor).array(), 1e-5), text("seed {}", seed).c_str());
            const Plan plan = planOf(model);
            shared += std::ssize(plan.lifetimes) - std::ssize(plan.buffers);
        }
        QCOMPARE_GT(shared, 500);
    }

    void followsAShownPlanAndMeasuresWhatItPredicts() {
        const Snapshot model = parse(R"(g (float[100] x) => (float[1] y) <int64[1] s = {-1}> {
            a = Concat<axis = 0>(x, x)  b = Concat<axis = 0>(x, x, x)  v = Reshape(b, s)  c = Neg(v)
            p = Gather(a, s)  q = Gather(c, s)  y = Add(p, q) })");
        const auto shown = std::make_shared<const Plan>(planOf(model, {.policy = Policy::File}));
        QVERIFY(shown->order != planOf(model).order);
        std::vector<int64_t> measured;
        Session session(model, cpuBackend(), shown);
        const RunResult result = orFail(session.run(
            {orFail(withRandomInputs(*model))}, {.onMemory = [&](int, int64_t bytes) { measured.push_back(bytes); }}));
        QVERIFY(result.program().plan.order == shown->order);
        QCOMPARE(measured, shown->liveBytes);
    }

    void givesTheSamePlanForTheSameEffortAndNoWorseForMore() {
        const Snapshot model = randomVectors(1, 400, 60);
        const Plan plan = planOf(model, {.effort = 0.1});
        const Plan again = planOf(model, {.effort = 0.1});
        QVERIFY(plan.order == again.order);
        QCOMPARE(plan.arenaBytes, again.arenaBytes);
        QCOMPARE_LE(plan.peakBytes, planOf(model).peakBytes);
        QCOMPARE_LT(plan.peakBytes, planOf(model, {.policy = Policy::File}).peakBytes);
    }

    void searchesAGraphThatNeverNarrowsAWindowAtATime() {
        const Snapshot model = randomVectors(2, 3500, 25);
        QCOMPARE_LT(planOf(model, {.effort = 0.2}).peakBytes, planOf(model).peakBytes);
    }

    void keepsTheBestOrderWhenCancelled() {
        const Snapshot model = randomVectors(1, 400, 60);
        std::stop_source source;
        int64_t reported = 0;
        const Plan plan =
            planOf(model, {.stop = source.get_token(), .effort = 1000, .onBetterPlan = [&](const Plan& better) {
                               reported = better.peakBytes;
                               source.request_stop();
                           }});
        QCOMPARE(plan.peakBytes, reported);
        QCOMPARE_LT(plan.peakBytes, planOf(model, {.policy = Policy::File}).peakBytes);
    }

    void overwritesOnlyWhatNothingElseNeeds() {
        const std::string head = "g (float[4] x) => (float[4] y) <int64[1] s = {4}> ";
        const Snapshot chain = parse(head + "{ a = Relu(x) b = Sin(a) v = Reshape(b, s) y = Cos(v) }");
        QCOMPARE(sharedBy(chain, "a"), "nothing");
        QCOMPARE(sharedBy(chain, "b"), "a");
        QCOMPARE(sharedBy(chain, "y"), "v");
        QCOMPARE(planOf(chain).arenaBytes, 16);
        QCOMPARE(sharedBy(chain, "b", {.sharesBuffers = false}), "nothing");
        QCOMPARE(sharedBy(chain, "b", {.wanted = {tensorNamed(*chain, "a"), tensorNamed(*chain, "y")}}), "nothing");
        QCOMPARE(sharedBy(chain, "b", {.given = {tensorNamed(*chain, "a")}, .wanted = {tensorNamed(*chain, "y")}}),
                 "nothing");

        QCOMPARE(sharedBy(parse(head + "{ a = Relu(x) v = Reshape(a, s) b = Sin(a) y = Add(b, v) }"), "b"), "nothing");
        QCOMPARE(sharedBy(parse(head + "{ v = Reshape(x, s) y = Sin(v) }"), "y"), "nothing");
        QCOMPARE(sharedBy(parse(head + "{ c = Constant<value = float[4] {1, 2, 3, 4}>() y = Add(c, x) }"), "y"),
                 "nothing");
        QCOMPARE(sharedBy(parse(head + "{ a = Relu(x) y = Sum(a, x, a) }"), "y"), "nothing");
    }

    void runsAnOpThatOverwritesAfterTheOtherReaders() {
        const Snapshot model =
            parse("g (float[64] x) => (float[64] y, float[1] m) { a = Relu(x) y = Sin(a) m = ReduceMax(a) }");
        QCOMPARE(planOf(model).order.back(), producerOf(*model, "y"));
        QCOMPARE(sharedBy(model, "y"), "a");
        QCOMPARE(sharedBy(model, "y", {.policy = Policy::File}), "nothing");
    }

    void listsUnknownSizesAndThenClaimsNoOptimum() {
        const Snapshot model = parse("g (float[8] x) => (int64[1, ?] y, float[1] z) { y = NonZero(x) z = local.F(x) }" +
                                     function("F (i) => (o) { u = Unique(i) o = ReduceMax(u) }"));
        const Plan plan = planOf(model);
        QCOMPARE(plan.unknownSizes.size(), 2);
        QCOMPARE(plan.unknownSizes[0], tensorNamed(*model, "y"));
        QVERIFY(plan.modelOfSteps(*model)[plan.unknownSizes[1]].name.ends_with("/u"));
        QVERIFY(!plan.isOptimal());
    }

    void refusesCyclesAndSizesBeyondCounting() {
        const Snapshot cycle = parse("g (float[2] x) => (float[2] y) { a = Add(x, y) y = Relu(a) }");
        QVERIFY(planSchedule(*cycle, inferShapes(*cycle)).error().message.contains("form a cycle"));
        QCOMPARE(
            planOf(cycle, {.given = {tensorNamed(*cycle, "a")}, .wanted = {tensorNamed(*cycle, "y")}}).order.size(), 1);
        const Snapshot huge = parse("g (float[1000000000, 1000000000] x) => (float[?, ?] y) { y = Relu(x) }");
        QVERIFY(planSchedule(*huge, inferShapes(*huge)).error().message.contains("too much to plan"));
    }

    void checkerFindsEachKindOfFault() {
        const Snapshot model = parse("g (float[4] x) => (float[4] y) { a = Relu(x) b = Transpose(a) c = Transpose(b) "
                                     "y = Add(a, c) }");
        const auto faultAfter = [&](const std::function<void(Plan&)>& damage) {
            Plan plan = planOf(model);
            damage(plan);
            const Result<void> checked = checkPlan(*model, inferShapes(*model), plan);
            return checked ? "none" : checked.error().message;
        };
        QCOMPARE(faultAfter([](Plan&) {}), "none");
        QCOMPARE(faultAfter([](Plan& plan) { std::swap(plan.steps[0], plan.steps[1]); }),
                 "'a' is needed before it is made.");
        QCOMPARE(faultAfter([](Plan& plan) { plan.order.pop_back(); }), "The order leaves out ops.");
        QCOMPARE(faultAfter([](Plan& plan) { plan.lifetimes[2].offset = plan.lifetimes[0].offset; }),
                 "'a' is needed after 'c' has overwritten it.");
        QCOMPARE(faultAfter([](Plan& plan) { plan.lifetimes[2].offset = plan.lifetimes[1].offset; }),
                 "'c' overlaps a tensor of its own step.");
        QVERIFY(faultAfter([](Plan& plan) { plan.arenaBytes -= 4; }).contains("outside the arena"));
        QCOMPARE(faultAfter([](Plan& plan) { --plan.peakBytes; }), "The peak is 48 bytes, not 47.");
    }

    void packsWithoutGapsWhereGreedyPackingCannot() {
        using namespace scheduling;
        constexpr int64_t kHeight = 1024;
        int beaten = 0;
        for (uint32_t seed = 0; seed < 20; ++seed) {
            const std::vector<Block> blocks = cutRectangle(seed, 60, kHeight);
            Budget budget(Budget::kWorkPerEffort);
            const Packing packing = searchPacking(blocks, packGreedily(blocks), budget);
            beaten += packGreedily(blocks).height > kHeight;
            QCOMPARE(packing.height, kHeight);
            for (size_t a = 0; a < blocks.size(); ++a)
                for (size_t b = 0; b < a; ++b)
                    QVERIFY(blocks[b].last < blocks[a].first ||
                            packing.offsets[a] + blocks[a].size <= packing.offsets[b] ||
                            packing.offsets[b] + blocks[b].size <= packing.offsets[a]);
        }
        QCOMPARE_GT(beaten, 5);
    }

    void writesNamesAsTextInTheTable() {
        const Snapshot model = parse(R"(g (float[2] x) => (float[2] y) { ["=1+1"] "a,b" = Relu(x) y = Sin("a,b") })");
        QCOMPARE(planAsCsv(*model, planOf(model), std::array<int64_t, 2>{8, -1}),
                 "step,op,type,live_bytes,measured_bytes,tensor,bytes,last_step,offset,shares_with\r\n"
                 "1,'=1+1,Relu,8,8,\"a,b\",8,2,0,\r\n"
                 "2,y,Sin,8,,y,8,2,0,\"a,b\"\r\n");
    }
};

const bool kRegistered = registerSuite<PlanTest>();

} // namespace tensorloom::test

#include "plan_test.moc"
