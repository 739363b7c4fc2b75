#pragma once

#include <memory>

#include "proto/files.h"

namespace prune {

class FolderLock;

/// A folder that receives a run's files together. They are written aside and then moved in.
class OutputFolder {
 public:
  /// `names` are all the files that a run of this kind can write, the model's definition first.
  /// Refuses, touching nothing, a folder that cannot be written or in which one is among `inputs`.
  OutputFolder(Path folder, std::vector<std::string> names, const std::vector<Path>& inputs);
  ~OutputFolder();
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;

  /// Where to write the file of this name until the commit.
  Path staged(const std::string& name);

  /// Replaces every named file of an earlier run, all at one instant. On a file system without
  /// links, the model's definition goes first and comes last, so that it is never beside another
  /// run's weights.
  void commit();

 private:
  /// False if the file system has no links.
  bool switch_through_links();
  void remove_abandoned() const;

  Path folder_;
  std::vector<std::string> names_;
  Path staging_;
  std::unique_ptr<FolderLock> staging_lock_;  ///< Tells other runs that it is not abandoned.
};

}  // namespace prune
