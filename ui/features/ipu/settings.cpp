#include "ui/features/ipu/settings.h"

#include "ui/workbench/sheet.h"

namespace tensorloom::ui {
namespace {

// The key under which commands know a member.
template <class Value>
std::string keyOf(Value IpuSettings::* member) {
    IpuSettings settings;
    std::string found;
    eachField(settings, [&](const char* key, const auto& field) {
        found = static_cast<const void*>(&field) == &(settings.*member) ? key : found;
    });
    return found;
}

// `titles` are in the order of the values, of which the first is `least`.
template <class Value>
IpuSetting choice(const char* section, const char* label, Value IpuSettings::* member, const QStringList& titles,
                  const char* tip, int least = 0) {
    const auto get = [=](const IpuSettings& settings) {
        return titles.value(static_cast<int>(settings.*member) - least);
    };
    const auto editFor = [=](const std::string& title) {
        return Edit("set_ipus", oneField(keyOf(member), static_cast<Value>(titles.indexOf(qs(title)) + least)));
    };
    return {label, tip, section, titles, get, editFor};
}

template <class Number>
IpuSetting number(const char* section, const char* label, Number IpuSettings::* member, const char* tip) {
    const auto get = [=](const IpuSettings& settings) { return QString::number(settings.*member); };
    const auto editFor = [=](const std::string& typed) { return Edit("set_ipus", oneField(keyOf(member), typed)); };
    return {label, tip, section, {}, get, editFor};
}

QStringList countsOfIpus() {
    QStringList counts;
    for (int count = 1; count <= IpuSettings::kMostIpus; ++count)
        counts << qs(counted(count, "IPU"));
    return counts;
}

} // namespace

std::span<const IpuSetting> allIpuSettings() {
    using S = IpuSettings;
    static const std::vector<IpuSetting> kSettings{
        choice("", "chip", &S::chip, {"GC200", "GC2", "Bow"}, "The chip that is modelled"),
        choice("", "IPUs", &S::ipus, countsOfIpus(), "The IPUs of all replicas together", 1),
        choice("", "mode", &S::isTraining, {"Inference", "Training"},
               "Estimate a forward run, or a training step with the Training panel's loss and optimiser"),
        number("Memory", "proportion", &S::memoryProportion,
               "The available-memory proportion: how much of a tile one product's temporaries may take"),
        choice("Memory", "partial sums", &S::partials, {"float32", "float16"},
               "The type in which products of float16 operands are summed"),
        choice("Memory", "storage", &S::storesFloat16, {"as drawn", "float16"},
               "Whether float32 weights and results are kept as float16"),
        choice("Memory", "rounding", &S::roundsStochastically, {"to nearest", "stochastic"},
               "How results are rounded to float16"),
        choice("Memory", "repeats", &S::outlines, {"in line", "outlined"},
               "Outlined repeats share their code, and copy their operands and results"),
        number("Memory", "serial slices", &S::batchSerialisation,
               "Batch serialisation: a micro-batch goes through in this many slices, one after the other"),
        choice("Many IPUs", "sharding", &S::sharding, {"automatic", "by hand"},
               "Where the ops go that you have not placed: to balance the memory, or to IPU 0"),
        {"shares",
         "How much of the model automatic sharding gives each IPU, such as 40 60. Even where empty.",
         "Many IPUs",
         {},
         [](const S& settings) { return qs(settings.shares); },
         [](const std::string& typed) { return Edit("set_ipus", oneField(keyOf(&S::shares), typed)); }},
        choice("Many IPUs", "execution", &S::execution, {"sharded", "pipelined", "phased"},
               "The IPUs take turns; or each works on another micro-batch; or each phase streams its weights in"),
        number("Many IPUs", "micro-batches", &S::microBatches,
               "The parts of a batch. They fill a pipeline, and their gradients accumulate."),
        number("Many IPUs", "phases", &S::phases, "Of phased execution, where no op has a phase of its own"),
        number("Many IPUs", "replicas", &S::replicas, "Copies of the model, which share the IPUs and the batch"),
        choice("Training", "recompute", &S::recomputing, {"marked ops", "at intervals", "norms", "whole stages"},
               "Which forward results are made again for the backward pass, instead of being kept"),
        choice("Training", "optimiser state", &S::offloadsOptimiser, {"on the chip", "streamed"},
               "Whether the optimiser's state waits in streaming memory between updates"),
        number("Training", "weight groups", &S::weightGroups,
               "The replicas form this many groups, and each trains weights of its own"),
    };
    return kSettings;
}

void describeIpuSettings(Sheet& sheet) {
    const IpuSettings now = ipuSettingsOf(sheet.model);
    for (QString section; const IpuSetting& setting : allIpuSettings()) {
        if (setting.section.isEmpty())
            continue;
        if (std::exchange(section, setting.section) != setting.section)
            sheet.heading(section);
        sheet
            .editable(setting.choices.isEmpty() ? Field::Kind::Text : Field::Kind::Choice, setting.label,
                      setting.get(now).toStdString(), setting.tip, setting.editFor)
            .items = setting.choices;
    }
}

} // namespace tensorloom::ui
