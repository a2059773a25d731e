#include "engine/targets/ipu/placement.h"

#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"

#include <charconv>
#include <sstream>

namespace tensorloom::ipu {
namespace {

using Sharding = IpuSettings::Sharding;

void requireWithin(std::string_view what, int value, int most) {
    if (value < 1 || value > most)
        fail("{} must be from 1 to {}, not {}.", what, withSeparators(most), value);
}

void requireProportion(double share) {
    if (!(share >= 0 && share <= 1))
        fail("The memory proportion must be from 0 to 1, not {}.", share);
}

void putSettings(ModelEdit& edit, const IpuSettings& settings) {
    annotate(edit.changeModel(), [&](ModelAnnotations& notes) {
        notes.ipu = settings == IpuSettings{} ? nullptr : std::make_shared<const IpuSettings>(settings);
    });
}

template <class Field>
void put(ModelEdit& edit, std::span<const OpId> ops, Field IpuPlacement::* field, const Field& value) {
    for (const OpId op : ops) {
        const Op* record = edit.model().ops.find(op);
        if (!record || placementOf(*record).*field == value)
            continue;
        IpuPlacement placement = placementOf(*record);
        placement.*field = value;
        annotate(edit.change(op), [&](OpAnnotations& notes) {
            notes.placement = placement == IpuPlacement{} ? nullptr : std::make_shared<const IpuPlacement>(placement);
        });
    }
}

} // namespace

std::vector<double> sharesOf(const IpuSettings& settings) {
    std::string spaced = settings.shares;
    std::ranges::replace_if(spaced, [](char letter) { return std::string_view(",;:/%").contains(letter); }, ' ');
    std::istringstream words(spaced);
    std::vector<double> shares;
    for (std::string word; words >> word;) {
        int share = 0;
        const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), share);
        if (error != std::errc() || end != word.data() + word.size() || share < 1)
            fail("The shares must be whole numbers above 0, such as 40 60, and '{}' is none.", word);
        shares.push_back(share);
    }
    return std::ssize(shares) == settings.ipusPerReplica() ? shares : std::vector<double>(settings.ipusPerReplica(), 1);
}

Result<void> checkSettings(const IpuSettings& settings) {
    return attempt([&] {
        requireWithin("The number of IPUs", settings.ipus, IpuSettings::kMostIpus);
        requireProportion(settings.memoryProportion);
        requireWithin("The number of phases", settings.phases, IpuSettings::kMostMicroBatches);
        requireWithin("The number of replicas", settings.replicas, IpuSettings::kMostIpus);
        requireWithin("The number of micro-batches", settings.microBatches, IpuSettings::kMostMicroBatches);
        requireWithin("The batch serialisation", settings.batchSerialisation, IpuSettings::kMostMicroBatches);
        requireWithin("The number of weight groups", settings.weightGroups, IpuSettings::kMostIpus);
        sharesOf(settings);
        if (settings.ipus % settings.replicas != 0)
            fail("{} cannot be dealt evenly to {}.", counted(settings.ipus, "IPU"),
                 counted(settings.replicas, "replica"));
        if (settings.replicas % settings.weightGroups != 0)
            fail("{} cannot be dealt evenly to {}.", counted(settings.replicas, "replica"),
                 counted(settings.weightGroups, "weight group"));
    });
}

Result<Snapshot> setIpuSettings(const Snapshot& model, const IpuSettings& settings) {
    return checkSettings(settings).transform([&] {
        ModelEdit edit(model);
        putSettings(edit, settings);
        return edit.finish();
    });
}

Result<Snapshot> placeOnIpu(const Snapshot& model, std::span<const OpId> ops, std::optional<int> ipu) {
    return attempt([&] {
        IpuSettings settings = ipuSettingsOf(*model);
        orFail(checkSettings(settings));
        if (const int most = IpuSettings::kMostIpus / settings.replicas; ipu && (*ipu < 0 || *ipu >= most))
            fail("There is no IPU {}: a replica can have IPUs 0 to {}.", *ipu, most - 1);
        if (ipu && *ipu >= settings.ipusPerReplica()) {
            settings.sharding = settings.ipusPerReplica() == 1 ? Sharding::ByHand : settings.sharding;
            settings.ipus = (*ipu + 1) * settings.replicas;
        }
        ModelEdit edit(model);
        putSettings(edit, settings);
        put(edit, ops, &IpuPlacement::ipu, ipu);
        return edit.finish();
    });
}

Snapshot keepPlacement(const Snapshot& model, const std::map<OpId, int>& ipuOf) {
    ModelEdit edit(model);
    for (const auto& [op, ipu] : ipuOf)
        put(edit, std::array{op}, &IpuPlacement::ipu, std::optional(ipu));
    IpuSettings settings = ipuSettingsOf(*model);
    settings.sharding = Sharding::ByHand;
    putSettings(edit, settings);
    return edit.finish();
}

Snapshot shardAutomatically(const Snapshot& model) {
    ModelEdit edit(model);
    for (const GraphId graph : allGraphs(*model))
        put(edit, (*model)[graph].ops, &IpuPlacement::ipu, std::optional<int>());
    IpuSettings settings = ipuSettingsOf(*model);
    settings.sharding = Sharding::Automatic;
    putSettings(edit, settings);
    return edit.finish();
}

Result<Snapshot> setMemoryProportion(const Snapshot& model, std::span<const OpId> ops, std::optional<double> share) {
    return attempt([&] {
        requireProportion(share.value_or(0));
        ModelEdit edit(model);
        put(edit, ops, &IpuPlacement::memoryProportion, share);
        return edit.finish();
    });
}

Snapshot setPartials(const Snapshot& model, std::span<const OpId> ops, std::optional<Partials> partials) {
    ModelEdit edit(model);
    put(edit, ops, &IpuPlacement::hasHalfPartials,
        partials.transform([](Partials type) { return type == Partials::Half; }));
    return edit.finish();
}

} // namespace tensorloom::ipu
