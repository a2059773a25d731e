// Builds a small network, trains it on the spirals, and exports it to the file that the first argument names.

#include <tensorloom.h>

#include <iostream>

using namespace tensorloom::api;

int main(int argc, char** argv) try {
    Graph graph;
    const auto dense = [&](const Tensor& x, const std::string& name, int inputs, int outputs) {
        const Tensor weights = graph.parameter(name + ".weights", {inputs, outputs}, Initialiser::He);
        return apply("MatMul", {x, weights}) + graph.parameter(name + ".bias", {outputs}, Initialiser::Zeros);
    };
    const Tensor point = graph.input("point", {"batch", 2});
    const Tensor first = apply("Relu", {dense(point, "first", 2, 32)});
    const Tensor second = apply("Relu", {dense(first, "second", 32, 32)});
    const Tensor scores = dense(second, "last", 32, 2).setName("scores");
    graph.addOutput(scores);

    const double accuracy = *graph.train("spirals", {.rate = 0.01, .epochs = 100}).back().accuracy;
    std::cout << "Held-out accuracy: " << 100 * accuracy << "%\n";

    const Array slope = graph.evaluate({scores.grad(point)}, {{point, {{1, 2}, {0.5, 0.0}}}}).front();
    std::cout << "The scores' slope at (0.5, 0): " << slope.values[0] << ", " << slope.values[1] << '\n';
    if (argc > 1)
        graph.exportTo(argv[1]);
    return accuracy > 0.9 ? 0 : 1;
} catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
