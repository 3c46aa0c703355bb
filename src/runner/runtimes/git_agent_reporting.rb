# frozen_string_literal: true

# Loads a runner's reporter once the runner is defined, and has what those reporters share.
# `../reporting.rs` describes the files that it reads and writes.
#
# Ruby loads this as it starts. It requires nothing, because Bundler has yet to choose the gems' versions.
module GitAgentReporting
  FOLDER = ENV.fetch("GIT_AGENT_REPORTS", "")
  ROOT = ENV.fetch("GIT_AGENT_ROOT", "")
  # This variable is set once a runner reports, so that a runner which one of its tests starts does not.
  CLAIM = "GIT_AGENT_REPORTING"
  FAILS_FAST = ENV.key?("GIT_AGENT_FAIL_FAST")

  class << self
    # Runs the block and ignores its errors, since reporting must never be what fails a run.
    def attempt
      yield
    rescue StandardError, ScriptError
      nil
    end

    # Makes the caller the runner that reports. It returns false if another one already is.
    def claim
      return false if ENV.key?(CLAIM)

      ENV[CLAIM] = "1"
      # Both files are opened before any test runs, because a test may replace `File` with a fake.
      read_selection if partial?
      @rows = File.open("#{FOLDER}/#{Process.pid}.tsv", "ab")
      @rows.sync = true
      true
    rescue SystemCallError
      false
    end

    def report(*fields)
      attempt { @rows.write("#{fields.map { |field| as_field(field) }.join("\t")}\n") }
    end

    def as_field(value)
      value.to_s.b.gsub(/\s+/, " ")
    end

    # Whether the run is asked for only some tests.
    def partial?
      File.exist?("#{FOLDER}/only")
    end

    def read_selection
      filters = File.binread("#{FOLDER}/only").split("\n").map { |row| row.split("\t", 2) }
      by_title, by_group = filters.partition { |group, _| group.empty? }
      @titles = by_title.to_h { |_, title| [title, true] }
      @groups = by_group.to_h { |group, _| [group, true] }
    end

    # Whether the file at this path in the repository may hold a selected test.
    def file_needed?(path)
      @groups.nil? || @groups.key?(path) || !@titles.empty?
    end

    # Whether a test is to run. All tests of a file run if one of them is named with it.
    def selected?(group, title)
      @groups.nil? || @groups.key?(group) || @titles.key?(as_field(title))
    end

    # The path in the repository of a file that Ruby names from `folder`. It is bytes, whatever the locale.
    def path_in_repository(file, folder)
      File.expand_path(file.b, folder.b).b.delete_prefix("#{ROOT}/".b)
    end

    # Loads each reporter when the body of the class that it is named after ends.
    def load_reporters_on_demand
      folder = File.expand_path("../runners", __dir__)
      names = Dir.children(folder).grep(/\.rb\z/).map { |name| name.delete_suffix(".rb") }
      # What the command line requires, as in `ruby -rminitest/autorun`, comes before this script.
      present, waiting = names.partition { |name| Object.const_defined?(name) }
      present.each { |name| attempt { load("#{folder}/#{name}.rb") } }
      # A class may have a `name` of its own, which does anything.
      name_of = Module.instance_method(:name)
      TracePoint.trace(:end) do |trace|
        name = waiting.delete(name_of.bind(trace.self).call)
        attempt { load("#{folder}/#{name}.rb") } if name
      end
    end
  end

  attempt { load_reporters_on_demand } unless FOLDER.empty?
end
