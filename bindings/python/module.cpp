// tensorloom._core: the engine's side of the package. _core.pyi says what it offers.

#include "app/cli/command_line.h"
#include "app/cli/example_flags.h"
#include "bindings/python/long_call.h"
#include "bindings/python/values.h"
#include "engine/commands/command.h"
#include "engine/commands/recipe.h"
#include "engine/commands/references.h"
#include "engine/examples/examples.h"
#include "engine/export/plain_figures.h"
#include "engine/export/save.h"
#include "engine/generation/decoder.h"
#include "engine/generation/tokenizer.h"
#include "engine/graph/queries.h"
#include "engine/precision/shrinking.h"
#include "engine/targets/backends.h"
#include "engine/training/trainer.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <omp.h>
#include <pthread.h>

namespace nb = nanobind;

namespace tensorloom::python {
namespace {

using Sizes = std::map<std::string, int64_t>;

// A snapshot, with what makes its next run cheap.
struct Handle {
    struct Running {
        std::mutex mutex;
        std::map<const Backend*, Session> sessions;
        std::optional<Decoder> decoder;
    };

    Snapshot model;
    std::shared_ptr<Running> running = std::make_shared<Running>();
};

const Backend& backendNamed(const std::string& name) {
    const auto found = std::ranges::find(allBackends(), name, &BackendEntry::name);
    if (found == allBackends().end())
        fail("There is no backend named '{}'.", name);
    return *found->backend;
}

std::vector<std::string> linesOf(const Notices& notices) {
    return {std::from_range, notices | std::views::transform(&Diagnostic::text)};
}

nb::dict run(const Handle& self, const nb::dict& inputs, const std::vector<std::string>& outputs,
             const std::string& backend, int threads, uint64_t seed) {
    const Model& model = *self.model;
    RunRequest request;
    for (const auto& [name, value] : inputs) {
        const TensorId tensor = cli::tensorNamed(model, nb::cast<std::string>(name));
        const auto declared = std::ranges::find(model.main().inputs, tensor, &Declaration::tensor);
        request.given[tensor] =
            valueFrom(value, declared == model.main().inputs.end() ? ElementType{} : declared->type.element);
    }
    for (const std::string& name : outputs)
        request.wanted.push_back(cli::tensorNamed(model, name));
    const RunResult result = longCall([&](const std::stop_token& stop) {
        const std::scoped_lock lock(self.running->mutex);
        const Backend& device = backendNamed(backend);
        Session& session = self.running->sessions.try_emplace(&device, self.model, device).first->second;
        return orFail(session.run(request, {.stop = stop, .threads = threads, .seed = seed}));
    });
    nb::dict values;
    for (const TensorId tensor : result.program().wanted)
        values[lenientText(model[tensor].name)] = objectFrom(orFail(result.value(tensor)));
    return values;
}

nb::object scoresAfter(const Handle& self, const Shape& tokens, int threads) {
    return objectFrom(Array::list(longCall([&](const std::stop_token& stop) {
        const std::scoped_lock lock(self.running->mutex);
        if (!self.running->decoder)
            self.running->decoder = orFail(Decoder::of(self.model));
        return orFail(self.running->decoder->scoresAfter(tokens, {.stop = stop, .threads = threads}));
    })));
}

nb::dict weightsOf(const Handle& self) {
    nb::dict weights;
    for (const TensorId tensor : self.model->main().weights)
        weights[lenientText((*self.model)[tensor].name)] = objectFrom(orFail((*self.model)[tensor].data->load()));
    return weights;
}

// Gives the trained model, the scores of its epochs, the weights, labels and columns that it has learned, and warnings.
nb::tuple train(const Handle& self, const std::string& folder, nb::handle inputs, nb::handle targets,
                const std::string& backend, int threads) {
    std::optional<DataSet> given;
    if (!inputs.is_none())
        given = {valueFrom(inputs).array(), valueFrom(targets).array()};
    const std::unique_ptr<Trainer> trainer = longCall([&](const std::stop_token& stop) {
        const DataSet data = given ? *given
                                   : orFail(loadData(trainingSetupOf(*self.model).data,
                                                     {.folder = folder, .model = self.model.get(), .stop = stop}));
        checkData(data);
        std::unique_ptr<Trainer> made = orFail(Trainer::make(self.model, data, backendNamed(backend), threads));
        while (!made->isDone())
            orFail(made->step(stop));
        if (made->divergence())
            fail("{}", made->divergence()->message);
        return made;
    });
    nb::list epochs;
    for (const EpochReport& epoch : trainer->epochs())
        epochs.append(nb::make_tuple(epoch.training.loss, epoch.training.accuracy,
                                     epoch.heldOut.transform([](const Score& score) { return score.loss; }),
                                     epoch.heldOut.and_then([](const Score& score) { return score.accuracy; })));
    const Learned learned = trainer->learned();
    nb::dict weights;
    nb::dict labels;
    for (const auto& [tensor, value] : learned.weights)
        weights[lenientText((*self.model)[tensor].name)] = objectFrom(value);
    for (const auto& [tensor, names] : learned.labels)
        labels[lenientText((*self.model)[tensor].name)] = names;
    nb::dict columns;
    for (const auto& [tensor, prepared] : learned.columns) {
        nb::list records;
        for (PreparedColumn column : prepared) {
            nb::dict record;
            eachField(column, [&](const char* key, const auto& value) { record[key] = value; });
            records.append(record);
        }
        columns[lenientText((*self.model)[tensor].name)] = records;
    }
    return nb::make_tuple(Handle{learned.appliedTo(self.model)}, epochs, weights, labels, columns,
                          trainer->task()->warnings);
}

std::string compare(const Handle& self, const Handle& other, const std::optional<std::string>& data,
                    const std::string& backend) {
    return longCall([&](const std::stop_token& stop) {
        ExampleSource source;
        if (EditOptions options; data)
            Command::Call(self.model, {}, options)
                .read(References(self.model).argumentOf(cli::Json::parse(*data)), source);
        const Judge judge(self.model,
                          data ? orFail(readExamples(*self.model, source, stop)) : randomExamples(*self.model), stop);
        const cli::Call call{.model = self.model, .wantsJson = true};
        cli::Json json = cli::report(call, judge.agreementOf(other.model, backendNamed(backend), stop));
        json.update(cli::report(call, Blame(self.model, other.model, judge.examples(), stop)));
        return json.dump(-1, ' ', false, cli::Json::error_handler_t::replace);
    });
}

void bindModel(nb::module_& module) {
    nb::class_<Handle>(module, "Model")
        .def_static("open",
                    [](const std::string& path) {
                        const OpenedModel opened =
                            longCall([&](const std::stop_token&) { return orFail(openModel(path)); });
                        return std::pair(Handle{opened.model}, linesOf(opened.notices));
                    })
        .def_static("decode",
                    [](const nb::bytes& bytes) { return Handle{orFail(decodeModel({bytes.c_str(), bytes.size()}))}; })
        .def_static("example",
                    [](const std::string& name) {
                        if (!findExample(name))
                            fail("There is no example named '{}'.", name);
                        return Handle{findExample(name)->build()};
                    })
        .def_static("empty", [] { return Handle{emptyModel()}; })
        .def(
            "write",
            [](const Handle& self, const std::string& path, bool isPlain, std::optional<int64_t> opset) {
                return longCall([&](const std::stop_token& stop) {
                    return linesOf(orFail(isPlain ? exportModel(self.model, path, opset, {stop})
                                                  : saveModel(self.model, path, {stop})));
                });
            },
            nb::arg(), nb::arg(), nb::arg().none())
        .def("replay",
             [](const Handle& self, const std::string& recipe, const Sizes& sizes) {
                 const Made made = longCall([&](const std::stop_token& stop) {
                     return orFail(replay(self.model, recipe, {.sizes = {sizes.begin(), sizes.end()}, .stop = stop}));
                 });
                 return std::pair(Handle{made.model}, lenientText(made.news));
             })
        .def("ask",
             [](const Handle& self, const std::vector<std::string>& arguments) {
                 return longCall([&](const std::stop_token& stop) { return cli::ask(self.model, arguments, stop); })
                     .json;
             })
        .def("svg",
             [](const Handle& self) {
                 return longCall([&](const std::stop_token&) { return layersAsSvg(*self.model); });
             })
        .def("weights", weightsOf)
        .def("run", run)
        .def("scores_after", scoresAfter)
        .def("train", train, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg())
        .def("compare", compare, nb::arg(), nb::arg().none(), nb::arg());
}

} // namespace
} // namespace tensorloom::python

NB_MODULE(_core, module) {
    using namespace tensorloom;
    module.attr("version") = TENSORLOOM_VERSION;
    module.attr("Error") = nb::steal(
        PyErr_NewExceptionWithDoc("tensorloom.Error", "A model, its data or an edit is at fault.", nullptr, nullptr));
    nb::register_exception_translator(
        [](const std::exception_ptr& thrown, void* type) {
            try {
                std::rethrow_exception(thrown);
            } catch (const Error& error) {
                PyErr_SetObject(static_cast<PyObject*>(type), python::lenientText(error.diagnostic().text()).ptr());
            }
        },
        nb::object(module.attr("Error")).release().ptr());
    // A forked process lacks the threads that OpenMP would wait for.
    pthread_atfork(nullptr, nullptr, [] { omp_set_num_threads(1); });

    python::bindModel(module);
    nb::class_<Tokenizer>(module, "Tokenizer")
        .def_static("open", [](const std::string& path) { return orFail(Tokenizer::open(path)); })
        .def_static("of", [](const python::Handle& model) { return Tokenizer::of(*model.model); })
        .def_static("beside", [](const std::string& model) { return Tokenizer::beside(model).string(); })
        .def("encode", [](const Tokenizer& self, const std::string& words) { return orFail(self.encode(words)); })
        .def("decode", [](const Tokenizer& self, const Shape& tokens) { return orFail(self.decode(tokens)); })
        .def("is_special", &Tokenizer::isSpecial);
    module.def("python_of", [](const std::string& recipe) { return orFail(pythonOf(recipe)); });
    module.def("timeline", [](const std::vector<std::tuple<std::string, int, int, int64_t, int64_t>>& buffers,
                              const Shape& liveBytes) {
        std::vector<TimelineBar> bars;
        for (const auto& buffer : buffers)
            bars.push_back(std::make_from_tuple<TimelineBar>(buffer));
        return timelineAsSvg(bars, liveBytes);
    });
    module.def("main", cli::runCommandLine, nb::call_guard<nb::gil_scoped_release>());
}
