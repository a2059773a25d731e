#include "engine/targets/ipu/remedies.h"

#include "engine/targets/ipu/placement.h"

#include <cmath>

namespace tensorloom::ipu {
namespace {

using Execution = IpuSettings::Execution;
using Recomputing = IpuSettings::Recomputing;

constexpr double kLeastProportion = 0.05; // below it, the added code outweighs the saving
constexpr double kLeastShownChange = 0.0005;

bool holds(const Model& model, ElementType type) {
    return std::ranges::any_of(model.main().inputs,
                               [&](const Declaration& input) { return input.type.element == type; }) ||
           std::ranges::any_of(model.main().weights,
                               [&](TensorId tensor) { return model[tensor].data->type() == type; });
}

class Offers {
public:
    explicit Offers(const Report& report) : m_report(report), m_now(report.settings) {}

    std::vector<Remedy> list() {
        offerForOps();
        if (m_now.isTraining)
            offerForTraining();
        offerForDevices();
        std::erase_if(m_remedies, [](const Remedy& remedy) { return !checkSettings(remedy.settings); });
        return std::move(m_remedies);
    }

private:
    IpuSettings& offer(std::string title, std::string price) {
        return m_remedies.emplace_back(std::move(title), std::move(price), m_now).settings;
    }

    bool allocates(MemoryKind kind) const {
        return std::ranges::contains(m_report.allocations, kind, &Allocation::kind);
    }

    // Of a tile, for the temporaries of the product that takes most; 0 without products.
    double largestProductShare() const {
        std::vector<int64_t> bytes(m_report.steps.size());
        for (const Allocation& allocation : m_report.allocations) {
            const bool isTemporary = allocation.kind >= MemoryKind::PartialSums &&
                                     allocation.kind != MemoryKind::Gaps && !allocation.tensor &&
                                     allocation.firstStep == allocation.lastStep;
            if (isTemporary && !m_report.steps[allocation.firstStep].plan.empty())
                bytes[allocation.firstStep] += allocation.bytes.most();
        }
        return bytes.empty()
                   ? 0
                   : static_cast<double>(std::ranges::max(bytes)) / static_cast<double>(m_report.chip().tileBytes);
    }

    void offerForOps() {
        const double used = std::min(largestProductShare(), m_now.memoryProportion);
        const bool hasProducts =
            std::ranges::any_of(m_report.steps, [](const Step& step) { return !step.plan.empty(); });
        if (used > kLeastProportion) {
            const double share = std::max(kLeastProportion, std::round(used * 10) / 20); // half, in steps of 0.05
            offer(text("Lower the memory proportion to {}", share),
                  "Products and convolutions work in smaller pieces, which takes more cycles.")
                .memoryProportion = share;
        }
        if (!m_now.storesFloat16 && holds(*m_report.model, ElementType::Float32))
            offer("Store as float16", "Weights and results take half the room, and keep about three digits.")
                .storesFloat16 = true;
        if (hasProducts && m_now.partials == Partials::Float &&
            (m_now.storesFloat16 || holds(*m_report.model, ElementType::Float16)))
            offer("Use float16 partial sums",
                  "They take half the room and can run twice as fast, but long sums lose precision.")
                .partials = Partials::Half;
        if (!m_now.outlines && m_report.steps.size() > 1)
            offer("Outline repeated ops",
                  "Repeats share their code, and each call copies its operands in and its results out.")
                .outlines = true;
        if (m_report.sliceSize > 1)
            offer("Halve the slice of the batch",
                  "Half as many examples go through the ops at once, which uses the tiles less well.")
                .batchSerialisation *= 2;
    }

    void offerForTraining() {
        if (m_now.recomputing != Recomputing::Standard)
            offer("Recompute between checkpoints",
                  "The backward pass makes most forward results again instead of keeping them.")
                .recomputing = Recomputing::Standard;
        if (m_now.execution == Execution::Pipelined && m_now.recomputing == Recomputing::None &&
            m_report.ipus.size() > 1)
            offer("Recompute each stage",
                  "A stage stashes only what enters and leaves it, and runs its forward pass twice.")
                .recomputing = Recomputing::Stages;
        if (!m_now.offloadsOptimiser && m_now.execution != Execution::Phased && allocates(MemoryKind::OptimiserState))
            offer("Offload the optimiser's state",
                  "It lives in streaming memory, and travels there and back in each step.")
                .offloadsOptimiser = true;
    }

    void offerForDevices() {
        const Model& model = *m_report.model;
        const auto isFree = [&](OpId op) { return !placementOf(model[op]).ipu; };
        if (const int ipus = 2 * m_now.ipus; m_report.ipuOf.size() > m_report.ipus.size() &&
                                             std::ranges::any_of(m_report.ipuOf | std::views::keys, isFree)) {
            IpuSettings& more = offer(text("Shard over {} IPUs", ipus),
                                      "Ops without an IPU of their own are spread out, and what crosses is copied.");
            more.ipus = ipus;
            more.sharding = IpuSettings::Sharding::Automatic;
        }
        if (m_now.execution != Execution::Phased && allocates(MemoryKind::Weights))
            offer("Stream the weights in phases",
                  "Weights live in streaming memory, and are fetched again for each slice of the batch.")
                .execution = Execution::Phased;
    }

    const Report& m_report;
    const IpuSettings& m_now;
    std::vector<Remedy> m_remedies;
};

} // namespace

std::vector<Remedy> remediesFor(const Report& report) {
    return Offers(report).list();
}

Result<Report> tryRemedy(const Report& report, const Remedy& remedy, const std::stop_token& stop) {
    // Assumed sizes are left open, as they will be once the remedy is applied.
    Bindings chosen = report.sizes;
    std::erase_if(chosen, [&](const auto& entry) { return report.assumed.contains(entry.first); });
    return makeReport(report.model, {std::move(chosen), remedy.settings, stop});
}

std::string describeEffect(const Verdict& before, const Verdict& after) {
    const auto signOf = [](double change) { return change < 0 ? "−" : "+"; };
    const auto perExample = [](const Verdict& verdict) {
        return static_cast<double>(verdict.cycles.total()) /
               static_cast<double>(std::max<int64_t>(verdict.examples, 1));
    };
    const int64_t bytes = after.fullestBytes - before.fullestBytes;
    const double cycles = perExample(before) > 0 ? perExample(after) / perExample(before) - 1 : 0;
    return text("fullest tile {}, cycles {}, {}",
                bytes == 0 ? "unchanged" : signOf(static_cast<double>(bytes)) + bytesText(std::abs(bytes)),
                std::abs(cycles) < kLeastShownChange ? "unchanged"
                : cycles > 1                         ? text("×{:.1f}", cycles + 1)
                                                     : text("{}{:.1f}%", signOf(cycles), std::abs(cycles) * 100),
                after.fits() ? "fits" : "does not fit");
}

} // namespace tensorloom::ipu
