# frozen_string_literal: true

# Has RSpec report each example, go on after a failure, and run only what is selected.
module GitAgentReporting
  module ForRSpec
    class << self
      # Whether the run in progress is the one that reports. An example may start another.
      attr_accessor :active
      # The folder from which RSpec names files. An example may change the current one.
      attr_accessor :folder
      # The file that is being loaded, if any.
      attr_accessor :loading

      def path_of(file)
        GitAgentReporting.path_in_repository(file, folder)
      end

      # Names every example before any runs, since their order may be random, and RSpec
      # describes one that has no title by what it happened to assert.
      def name_examples
        @ids = {}.compare_by_identity
        times_used = Hash.new(0)
        ::RSpec.world.example_groups.flat_map(&:descendants).flat_map(&:examples).each do |example|
          id = id_of(example)
          # Two examples may have one title, and then count as cases of one test.
          times = times_used[id] += 1
          @ids[example] = [*id, times > 1 ? " ##{times}" : ""]
        end
      end

      def id_of(example)
        title = example.metadata[:description].to_s
        titles = example.example_group.parent_groups.reverse.map(&:description) << title
        # An object's address differs from run to run.
        name = titles.reject(&:empty?).join(" > ").scrub.gsub(/0x\h{8,}/, "0x")
        # For a shared example, this is the file that uses it.
        [path_of(example.metadata[:rerun_file_path]), name, title]
      end

      def report(status, example)
        GitAgentReporting.attempt { GitAgentReporting.report("test", status, *@ids.fetch(example)) } if active
      end

      # Drops the examples that are not selected, where their files had to be loaded.
      def select_examples
        ::RSpec.world.example_groups.flat_map(&:descendants).each do |group|
          ::RSpec.world.filtered_examples[group].select! do |example|
            path, _, title = @ids.fetch(example)
            GitAgentReporting.selected?(path, title)
          end
        end
      end
    end

    module Runner
      def run(*)
        was_active = ForRSpec.active
        ForRSpec.active = GitAgentReporting.claim
        ForRSpec.folder ||= Dir.pwd
        return super unless ForRSpec.active

        # The process may end while it loads the files, before the number is known.
        GitAgentReporting.report("planned", 0)
        status = super
        # RSpec also wants to quit when it is interrupted, or when an example tells it to.
        has_stopped_early = ::RSpec.world.wants_to_quit && !(FAILS_FAST && status != 0)
        GitAgentReporting.report("finished") unless has_stopped_early
        status
      ensure
        ForRSpec.active = was_active
      end

      def run_specs(example_groups)
        if ForRSpec.active
          GitAgentReporting.attempt do
            ForRSpec.name_examples
            ForRSpec.select_examples
            GitAgentReporting.report("planned", ::RSpec.world.example_count(example_groups))
          end
        end
        super
      end
    end

    module Configuration
      def fail_fast
        ForRSpec.active ? FAILS_FAST : super
      end

      # The selected tests may be those of the next command.
      def fail_if_no_examples
        ForRSpec.active && GitAgentReporting.partial? ? false : super
      end

      def load_spec_files
        return super unless ForRSpec.active

        files_to_run.select! { |file| GitAgentReporting.file_needed?(ForRSpec.path_of(file)) }
        super
        # One file that cannot be loaded would keep all others from running. The run still fails.
        ::RSpec.world.wants_to_quit = false if ::RSpec.world.non_example_failure && !FAILS_FAST
      end

      private

      def load_file_handling_errors(_method, file)
        ForRSpec.loading = file
        super
      ensure
        ForRSpec.loading = nil
      end
    end

    module Reporter
      # The example stays failed, unless it passes or is pending.
      def example_started(example)
        ForRSpec.report("failed", example)
        super
      end

      def example_passed(example)
        ForRSpec.report("passed", example)
        super
      end

      def example_pending(example)
        ForRSpec.report("skipped", example)
        super
      end

      # A file could not be loaded, or a hook around many examples failed.
      def notify_non_example_exception(*)
        if ForRSpec.active
          group = ForRSpec.loading ? ForRSpec.path_of(ForRSpec.loading) : ""
          GitAgentReporting.report("test", "broken", group, "", "", "")
        end
        super
      end
    end

    ::RSpec::Core::Runner.prepend(Runner)
    ::RSpec::Core::Configuration.prepend(Configuration)
    ::RSpec::Core::Reporter.prepend(Reporter)
  end
end
