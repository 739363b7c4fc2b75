#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "runtime/device.h"

namespace prune::testing {

struct DeviceUnderTest {
  std::string name;
  /// Gives null where the hardware is absent; the tests are then skipped.
  std::function<std::unique_ptr<Device>()> make;
  double tolerance = 2e-5;  ///< For relative_error against the oracle.
  bool channels_last = false;

  Execution adjusted(Execution execution) const {
    execution.channels_last = channels_last;
    return execution;
  }

  friend std::ostream& operator<<(std::ostream& out, const DeviceUnderTest& device) {
    return out << device.name;
  }
};

/// What every device must do. Link prune_device_suite, and write
///
///     INSTANTIATE_TEST_SUITE_P(Cpu, DeviceTest, ::testing::Values(DeviceUnderTest{"cpu", make}));
class DeviceTest : public ::testing::TestWithParam<DeviceUnderTest> {
 protected:
  void SetUp() override;

  /// The names of all the device's convolution algorithms, after "" for its own choice.
  std::vector<std::string> algorithm_names();

  /// Runs `graph` on seeded inputs, and compares its outputs with the oracle's.
  ::testing::AssertionResult matches_oracle(const Graph& graph, const Execution& execution);

  /// matches_oracle under every algorithm, and so in every layout, for batches of 1 and 3.
  ::testing::AssertionResult always_matches_oracle(const Graph& graph);

  std::unique_ptr<Device> device_;
};

/// The first `images` of a value that `program` keeps.
std::vector<float> read_value(Program& program, const Graph& graph, ValueId value, int images);

}  // namespace prune::testing
